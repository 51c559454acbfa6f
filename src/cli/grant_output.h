#pragma once

#include "cli/arguments.h"
#include "lock/grant.h"
#include "lock/store.h"

// What `acquire` and `renew` print.
namespace dlock {

enum class Format { nothing, token, env, json };

/// Throws a usage Error if `name` could not be printed that way.
Format chosen_format(const Arguments& arguments, const Name& name, Format otherwise);

void print_grant(Format format, const Store& store, const Grant& grant, bool wants_slot);

}  // namespace dlock
