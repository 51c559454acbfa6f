#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"
#include "lock/acquire.h"
#include "supervise/job.h"

// What `run` and `acquire` share.
namespace dlock {

/// A claim that lacks only identify().
Claim make_claim(const Arguments& arguments, Role role);

/// The names, the wait, and such a claim.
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
