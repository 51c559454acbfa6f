#include "backends/file/bell.h"

#include <fcntl.h>
#include <fmt/core.h>

namespace dlock::file {

Bell Bell::on_removal(Token serial) {
  return Bell(fmt::format(".{}.removed", serial.value));
}

Bell Bell::on_change(Token serial) {
  return Bell(fmt::format(".{}.changed", serial.value));
}

Bell Bell::on_any_removal(ino_t queue_file) {
  return Bell(fmt::format(".{}.shortened", queue_file));
}

posix::Fd Bell::listen(const Directory& directory) const {
  const ExactModes exact;
  ::mkfifoat(directory.descriptor(), file_.c_str(), 0666);
  return open(directory, O_RDONLY);
}

posix::Fd Bell::pull(const Directory& directory) const {
  return open(directory, O_WRONLY);
}

posix::Fd Bell::pull_and_take_down(const Directory& directory) const {
  errno = 0;
  auto pulled = pull(directory);
  if (errno != ENOENT) {
    directory.remove(file_);
  }
  return pulled;
}

posix::Fd Bell::open(const Directory& directory, int access) const {
  constexpr int flags = O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
  posix::Fd fifo(::openat(directory.descriptor(), file_.c_str(), access | flags));
  struct stat status {};
  if (fifo && (::fstat(fifo.get(), &status) != 0 || !S_ISFIFO(status.st_mode))) {
    fifo.close();
  }
  return fifo;
}

}  // namespace dlock::file
