#pragma once

#include <ctime>

#include "core/time.h"
#include "posix/fd.h"

namespace dlock::posix {

Instant now();

WallTime wall_now();

/// How far the local clock is ahead of UTC at `time`.
std::chrono::seconds utc_offset(WallTime time);

timespec to_timespec(BootClock::duration span);

/// A descriptor that becomes readable at an instant, even if the machine sleeps meanwhile.
class Timer {
 public:
  Timer();

  [[nodiscard]] int descriptor() const { return timer_.get(); }

  /// Replaces the instant, and makes the descriptor unreadable until then.
  void set(Instant at) const;

 private:
  Fd timer_;
};

}  // namespace dlock::posix
