#include "posix/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/text.h"
#include "posix/failure.h"
#include "posix/fd.h"

namespace dlock::posix {

std::optional<std::string> read_all(int descriptor, std::size_t most) {
  std::string bytes;
  while (bytes.size() < most) {
    const auto had = bytes.size();
    bytes.resize(std::min(most, std::max<std::size_t>(had * 2, 2048)));
    const auto got = TEMP_FAILURE_RETRY(::read(descriptor, &bytes[had], bytes.size() - had));
    if (got < 0) {
      return std::nullopt;
    }
    bytes.resize(had + static_cast<std::size_t>(got));
    if (got == 0) {
      break;
    }
  }
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, std::size_t most) {
  return read_file(AT_FDCWD, path, most);
}

std::optional<std::string> read_file(int directory, const std::string& path, std::size_t most) {
  const Fd file(::openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  return file ? read_all(file.get(), most) : std::nullopt;
}

std::optional<std::vector<std::string>> list_directory(int parent, const std::string& path) {
  const int descriptor = ::openat(parent, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR* directory = descriptor < 0 ? nullptr : ::fdopendir(descriptor);
  if (directory == nullptr) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(directory)) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  ::closedir(directory);
  return names;
}

bool write_all(int descriptor, std::string_view bytes, std::optional<off_t> offset) {
  while (!bytes.empty()) {
    const auto written =
        TEMP_FAILURE_RETRY(offset ? ::pwrite(descriptor, bytes.data(), bytes.size(), *offset)
                                  : ::write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) {
      return false;
    }
    bytes.remove_prefix(static_cast<std::size_t>(written));
    if (offset) {
      *offset += written;
    }
  }
  return true;
}

std::string read_password_file(const std::string& path) {
  constexpr std::size_t most = std::size_t{64} << 10;
  const auto content = read_file(path, most + 1);
  if (!content) {
    const int number = errno;
    throw failure("read the password file " + quote(path), number);
  }
  const auto refuse = [&](std::string_view why) {
    return usage_error(fmt::format("the password file {} {}", quote(path), why),
                       "it should hold the password alone, on one line, in UTF-8");
  };
  std::string_view password = *content;
  if (password.size() > most) {
    throw refuse("is larger than 64 KiB");
  }
  if (password.find('\0') != std::string_view::npos) {
    throw refuse("has NUL bytes, as a file saved as UTF-16 does");
  }
  if (constexpr std::string_view mark = "\xEF\xBB\xBF"; password.starts_with(mark)) {
    password.remove_prefix(mark.size());
  }
  password = password.substr(0, password.find_last_not_of("\r\n") + 1);
  if (password.empty()) {
    throw refuse("is empty");
  }
  if (password.find_first_of("\r\n") != std::string_view::npos) {
    throw refuse("has more than one line");
  }
  return std::string(password);
}

std::string absolute_path(std::string_view path) {
  if (path.starts_with('/')) {
    return std::string(path);
  }
  // Unlike getcwd, this keeps the links by which the shell came here.
  const std::unique_ptr<char, void (*)(void*)> directory(::get_current_dir_name(), std::free);
  if (!directory) {
    throw failure("find the working directory");
  }
  while (path.starts_with("./")) {
    path.remove_prefix(std::min(path.find_first_not_of('/', 1), path.size()));
  }
  const std::string_view base = directory.get();
  return fmt::format("{}/{}", base == "/" ? "" : base, path);
}

}  // namespace dlock::posix
