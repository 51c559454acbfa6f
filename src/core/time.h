#pragma once

#include <chrono>

namespace dlock {

using namespace std::chrono_literals;

using Millis = std::chrono::milliseconds;

/// CLOCK_BOOTTIME: never stepped, and it runs on through a suspend, as a server's lease does.
/// Read it with posix::now().
struct BootClock {
  using duration = std::chrono::nanoseconds;
};

using Instant = std::chrono::time_point<BootClock, BootClock::duration>;

inline constexpr Instant never = Instant::max();

/// Calendar time, for people and for periods. No lease depends on it.
using WallTime = std::chrono::sys_seconds;

/// Rounds toward zero.
constexpr Millis to_millis(BootClock::duration span) {
  return std::chrono::duration_cast<Millis>(span);
}

}  // namespace dlock
