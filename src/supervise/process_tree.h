#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>
#include <vector>

#include "core/time.h"

namespace dlock {

/// The guard's process name. It has no "dlock" in it, so that one kill by name misses the guard.
inline constexpr std::string_view guard_title = "lock-guard";

/// The descendants of this process, however they detach: it adopts their orphans.
class ProcessTree {
 public:
  /// Children that this process has already, as after `helper & exec dlock`, are not part of it.
  ProcessTree();

  /// Throws an Error if this system cannot list descendants, and so a job could not be stopped.
  static void require_support();

  /// Reaps the dead, and tells `changed` of each child that has died or stopped, with its wait
  /// status. Returns whether the tree is empty.
  bool reap(const std::function<void(pid_t, int)>& changed) const;

  /// Signals those that are in the process group of this process's parent.
  void signal_parents_group(int signal) const;

  /// Sends TERM, the first time. From the earliest `kill_at` given, press() sends KILL.
  void stop(Instant kill_at);

  [[nodiscard]] bool stopping() const { return stopping_; }

  /// Sends KILL if it is time, and returns when to call again. One pass can miss a process that
  /// is forking, and some cannot be killed at all, so it goes on until the tree is empty.
  Instant press();

 private:
  std::vector<pid_t> spared_;
  bool stopping_ = false;
  Instant kill_at_ = never;
  Millis kill_interval_ = 2ms;
};

}  // namespace dlock
