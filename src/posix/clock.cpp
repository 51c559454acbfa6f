#include "posix/clock.h"

#include <sys/timerfd.h>

#include <algorithm>

#include "posix/failure.h"

namespace dlock::posix {

Instant now() {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

WallTime wall_now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

std::chrono::seconds utc_offset(WallTime time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm local{};
  ::localtime_r(&seconds, &local);
  return std::chrono::seconds(local.tm_gmtoff);
}

timespec to_timespec(BootClock::duration span) {
  return {span / 1s, (span % 1s).count()};
}

Timer::Timer() : timer_(checked(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "open a timer")) {}

void Timer::set(Instant at) const {
  itimerspec setting{};  // All zero turns it off.
  if (at != never) {
    setting.it_value = to_timespec(std::max(at.time_since_epoch(), 1ns));
  }
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace dlock::posix
