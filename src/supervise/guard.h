#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "posix/process.h"
#include "supervise/channel.h"
#include "supervise/signals.h"

namespace dlock {

struct JobPlan {
  std::vector<std::string> command;
  std::optional<Millis> max_time;
  Millis grace = 60s;  // From TERM to KILL, while the lock is safe.
  bool wait_all = false;

  /// Runs in the guard when dlock has died and the job is gone.
  std::function<void()> release_orphaned = [] {};
};

/// The whole life of the guard: the parent of the job, which never waits on the network while the
/// job lives, and stops it in time whatever becomes of dlock. Call it in a child that was forked
/// before any thread or socket existed.
[[noreturn]] void run_guard(const JobPlan& plan, Channel channel, const Signals& signals,
                            const posix::CommandLine& command_line);

}  // namespace dlock
