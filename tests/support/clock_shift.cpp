// Preloaded into a process, this shifts its wall clock by the seconds in the file that
// CLOCK_SHIFT_FILE names. The file is read at every call, so a test can step the clock.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>

namespace {

long shift() {
  const char* path = std::getenv("CLOCK_SHIFT_FILE");
  const int file = path == nullptr ? -1 : ::open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return 0;
  }
  std::array<char, 32> text{};
  const bool has_text = ::read(file, text.data(), text.size() - 1) > 0;
  ::close(file);
  return has_text ? std::atol(text.data()) : 0;
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock, timespec* time) {
  const auto result = ::syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME) {
    time->tv_sec += shift();
  }
  return static_cast<int>(result);
}
