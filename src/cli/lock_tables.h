#pragma once

#include <span>
#include <string>

#include "cli/json.h"
#include "lock/store.h"

// Locks as `status` and `list` show them to people.
namespace dlock {

json::Source source_of(const Store& store);

std::string status_table(const LockState& lock, const json::Source& source);
std::string list_table(std::span<const LockState> locks);

}  // namespace dlock
