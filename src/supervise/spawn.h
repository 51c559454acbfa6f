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

/// Starts `command` in the process group `group`, where 0 is a new one and nothing is ours. It
/// gets the caller's signal state, and dies with this process. Throws if there can be no child.
/// `variables` are as in Order::Kind::start.
Spawned spawn(const std::vector<std::string>& command, const std::string& variables,
 std::optional<pid_t> group,
              const Signals& signals);

}  // namespace dlock
