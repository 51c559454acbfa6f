#include "lock/fence.h"

#include "cli/commands.h"
#include "cli/job_exit.h"
#include "cli/values.h"
#include "posix/wait.h"

namespace dlock {

Exit fence_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  const char* source = arguments.token ? "--token" : "DLOCK_FENCING_TOKEN";
  const auto token =
      token_value(arguments.token ? arguments.token : posix::environment(source), source);
  if (!token) {
    throw usage_error("there is no token to present", "use it inside 'dlock run', or give --token");
  }
  const auto fence = pass_fence(*nonempty_value(arguments.words.front(), "FILE"), *token);
  if (arguments.job.empty()) {
    return {};
  }
  // The guard inherits the fence, so not even dlock's death opens it while the command runs.
  const Signals signals;
  Job job({.command = arguments.job}, signals, call.command_line);
  try {
    job.start({}, {}, grace_at_stake(BackendConfig{}.ttl, std::nullopt), {});
  } catch (const Interrupted&) {
    return exit_before_start(job);
  }
  posix::sleep_until({never, &job});
  return exit_like(job.end(), arguments.job.front(), call.console);
}

}  // namespace dlock
