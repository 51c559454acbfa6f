#pragma once

#include "cli/console.h"
#include "cli/exit.h"
#include "supervise/job.h"

namespace dlock {

/// The exit that passes on how `program` ended by itself, or says why it could not be started.
Exit exit_like(const JobEnd& end, const std::string& program, Console& console);

/// The exit for a job that was Interrupted before its start. Throws if the guard had failed.
Exit exit_before_start(const Job& job);

}  // namespace dlock
