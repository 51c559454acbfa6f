#pragma once

#include "cli/arguments.h"
#include "cli/console.h"
#include "cli/exit.h"
#include "posix/process.h"

namespace dlock {

struct Invocation {
  const Arguments& arguments;
  Console& console;
  const posix::CommandLine& command_line;
};

Exit run_command(const Invocation& call);
Exit acquire_command(const Invocation& call);
Exit release_command(const Invocation& call);
Exit renew_command(const Invocation& call);
Exit check_command(const Invocation& call);
Exit status_command(const Invocation& call);
Exit list_command(const Invocation& call);
Exit break_command(const Invocation& call);
Exit fence_command(const Invocation& call);
Exit doctor_command(const Invocation& call);

}  // namespace dlock
