#include "posix/process.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/text.h"
#include "core/url.h"
#include "posix/failure.h"
#include "posix/file.h"

namespace dlock::posix {

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string user_name() {
  // Starting the name service takes a twentieth of a run, so local users are spared it.
  constexpr std::size_t first_lines = 16 << 10;
  const auto uid = std::to_string(::geteuid());
  const auto local = "\n" + read_file("/etc/passwd", first_lines).value_or("");
  if (const auto end = local.find(":x:" + uid + ":"); end != std::string::npos) {
    const auto start = local.rfind('\n', end) + 1;
    return local.substr(start, end - start);
  }
  const passwd* entry = ::getpwuid(::geteuid());
  return entry == nullptr ? uid : entry->pw_name;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void reserve_standard_descriptors() {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      // Reads and writes fail on this as they would on a closed one.
      checked(::open("/", O_PATH | O_CLOEXEC), "open a descriptor");
    }
  }
}

void close_inherited_descriptors() {
  const auto open = list_directory(AT_FDCWD, "/proc/self/fd");
  if (!open) {
    throw failure("list /proc/self/fd");
  }
  for (const auto& name : *open) {
    if (const int descriptor = parse_integer<int>(name).value_or(0); descriptor > STDERR_FILENO) {
      ::close(descriptor);
    }
  }
}

void drop_standard_descriptors() {
  const Fd null(checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"));
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    ::dup2(null.get(), descriptor);
  }
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "open a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

void die_of(int signal) {
  ::prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  sigset_t only;
  ::sigemptyset(&only);
  ::sigaddset(&only, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  // PID 1 does not die of its own signals.
  std::_Exit(128 + signal);
}

std::vector<std::string> CommandLine::arguments() const {
  const auto rest = words_.subspan(std::min<std::size_t>(1, words_.size()));
  return {rest.begin(), rest.end()};
}

void CommandLine::hide_passwords() const {
  for (char* word : words_) {
    if (const auto password = password_in(word); !password.empty()) {
      std::fill_n(word + (password.data() - word), password.size(), '*');
    }
  }
}

void CommandLine::rename(std::string_view title) const {
  ::prctl(PR_SET_NAME, std::string(title).c_str());
  if (words_.empty()) {
    return;
  }
  // The kernel lays the words out one after another.
  const std::span line(words_.front(), words_.back() + std::strlen(words_.back()));
  std::ranges::fill(line, '\0');
  title.copy(line.data(), line.size());
}

}  // namespace dlock::posix
