#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "lock/acquire.h"
#include "supervise/job.h"

// What `run` and `acquire` share.
namespace dlock {

/// The names, the kind of lock, the wait, and a claim that lacks only identify().
Request make_request(const Arguments& arguments, Role role);

/// Adds who is asking, and from which CI job. It may look the user up, so fork first.
void identify(Claim& claim);

/// -E
int busy_status(const Arguments& arguments);

std::vector<HeldLock> inherited_locks();

/// What a job, or a later CI step, learns of `grants`, the first of which the variables describe.
std::vector<Variable> job_variables(const Store& store, const std::vector<Grant>& grants,
                                    bool wants_slot);

}  // namespace dlock
