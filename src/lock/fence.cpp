#include "lock/fence.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "core/text.h"
#include "posix/failure.h"
#include "posix/file.h"
#include "posix/random.h"
#include "posix/thread.h"

namespace dlock {
namespace {

constexpr std::string_view signature = "dlock-fence 1 ";
constexpr std::size_t longest_content = 128;

Error failure(std::string_view action, const std::string& path, int number = errno) {
  auto error = posix::failure(fmt::format("{} the fence file {}", action, quote(path)), number);
  if (error.kind == Error::Kind::denied) {
    error.remedy = "every user of a fence must be able to write to it; see dlock-fencing(7)";
  }
  return error;
}

std::string directory_of(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

/// The file appears whole or not at all, so an empty one is always damage.
void create(const std::string& path, Token token) {
  const posix::AllSignalsBlocked blocked;  // One would leave the draft behind.
  const auto draft = fmt::format("{}.fence-{}", directory_of(path), posix::random_hex(16));
  const posix::Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  const bool made = file && posix::write_all(file.get(), format_fence(token)) &&
                    ::fsync(file.get()) == 0 &&
                    (::link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int number = errno;
  ::unlink(draft.c_str());
  if (!made) {
    throw failure("create", path, number);
  }
  const posix::Fd directory(::open(directory_of(path).c_str(), O_RDONLY | O_CLOEXEC));
  if (!directory || ::fsync(directory.get()) != 0) {
    throw failure("save the directory of", path);
  }
}

posix::Fd open_locked(const std::string& path, Token token) {
  const auto open = [&] { return ::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY); };
  while (true) {
    posix::Fd file(open());
    if (!file && errno == ENOENT) {
      create(path, token);
      file = posix::Fd(open());
    }
    struct stat opened {};
    if (!file || ::fstat(file.get(), &opened) != 0) {
      throw failure("open", path);
    }
    if (!S_ISREG(opened.st_mode)) {
      throw Error(Error::Kind::io,
                  fmt::format("the fence file {} is not a plain file", quote(path)));
    }
    if (TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)) != 0) {
      throw failure("lock", path);
    }
    // It may have been replaced while we waited.
    struct stat current {};
    if (::stat(path.c_str(), &current) == 0 && posix::is_same_file(current, opened)) {
      return file;
    }
  }
}

}  // namespace

std::string format_fence(Token token) {
  // Always one length, so that an update is one write within one sector.
  return fmt::format("{}{:16}\n", signature, token.value);
}

std::optional<Token> parse_fence(std::string_view content) {
  // Without its line ending, the number may have been cut short.
  if (!content.starts_with(signature) || !content.ends_with('\n') ||
      content.size() > longest_content) {
    return std::nullopt;
  }
  return Token::parse(trim(content.substr(signature.size())));
}

posix::Fd pass_fence(const std::string& path, Token token) {
  auto file = open_locked(path, token);
  const auto content = posix::read_all(file.get(), longest_content + 1);
  if (!content) {
    throw failure("read", path);
  }
  const auto highest = parse_fence(*content);
  if (!highest) {
    throw Error(Error::Kind::io,
                fmt::format("the fence file {} is {}", quote(path),
                            content->empty() ? "empty" : "damaged, or not a fence file"),
                fmt::format("it should be the one line '{}TOKEN', with a line ending and no byte "
                            "order mark; restore it, or remove it to start afresh",
                            signature));
  }
  if (token < *highest) {
    throw Error(Error::Kind::lost,
                fmt::format("the token {} is stale: {} has seen {}", token.value, quote(path),
                            highest->value),
                "a later holder of the lock has been here, so this work must not go on");
  }
  auto text = format_fence(token);
  text.resize(std::max(text.size(), content->size()), '\n');
  // Synced even if the token is equal: whoever wrote it may have died before doing so.
  if ((token > *highest && !posix::write_all(file.get(), text, 0)) ||
      ::fdatasync(file.get()) != 0) {
    throw failure("write", path);
  }
  return file;
}

}  // namespace dlock
