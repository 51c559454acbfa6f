#pragma once

#include <algorithm>
#include <span>

#include "core/time.h"

namespace dlock {

/// What a process must attend to even while it waits for a store: signals, or the end of its job.
class Interrupt {
 public:
  virtual ~Interrupt() = default;

  /// When one of these is readable, the wait calls attend().
  [[nodiscard]] virtual std::span<const int> descriptors() const = 0;

  /// Deals with what is ready, without blocking.
  virtual void attend() = 0;

  /// True once every wait should end as if its time were up.
  [[nodiscard]] virtual bool fired() const = 0;
};

/// When a call must return. Only posix::wait() needs to look inside.
struct Deadline {
  Instant at = never;
  Interrupt* interrupt = nullptr;

  /// The same deadline, but no later than `limit`.
  [[nodiscard]] Deadline capped(Instant limit) const { return {std::min(at, limit), interrupt}; }

  [[nodiscard]] bool interrupted() const { return interrupt != nullptr && interrupt->fired(); }
};

}  // namespace dlock
