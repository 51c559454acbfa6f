#include "posix/clock.h"

namespace dlock::posix {

Instant now() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

WallTime wall_now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

timespec to_timespec(BootClock::duration span) {
  return {span / 1s, (span % 1s).count()};
}

}  // namespace dlock::posix
