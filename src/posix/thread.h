#pragma once

#include <csignal>

#include "posix/fd.h"

namespace dlock::posix {

/// Blocks every signal in this thread while it lives. Threads started meanwhile inherit that, so
/// signals keep going to the thread that expects them.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked();
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked();

 private:
  sigset_t before_{};
};

/// Lets any thread wake one that is in wait().
class Wakeup {
 public:
  Wakeup();

  /// Readable from raise() until clear().
  [[nodiscard]] int descriptor() const { return event_.get(); }
  void raise() const;
  void clear() const;

 private:
  Fd event_;
};

}  // namespace dlock::posix
