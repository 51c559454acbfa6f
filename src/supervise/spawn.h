#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "supervise/signals.h"

namespace dlock {

struct Spawned {
  pid_t pid;
  int exec_error;  // If not 0, the child has exited instead.
};

/// A new process group, whose leader has exited and must not be reaped before the group is joined.
/// A job that led its group could not call setsid(), and setsid(1) would fork and return at once.
pid_t make_process_group();

/// Starts `command` in the process group `group`, or else in ours. It
/// gets the caller's signal state, and dies with this process. Throws if there can be no child.
/// `variables` are as in Order::Kind::start.
Spawned spawn(const std::vector<std::string>& command, const std::string& variables,
              std::optional<pid_t> group, const Signals& signals);

}  // namespace dlock
