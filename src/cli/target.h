#pragma once

#include <optional>

#include "cli/commands.h"
#include "lock/claims.h"

namespace dlock {

/// The claim that `release`, `renew` or `check` is about.
struct Target {
  Selector selector;
  Store store;
};

/// By --token, by --owner, or from DLOCK_HELD. Empty if none of them names a claim.
std::optional<Target> find_target(const Invocation& call);

/// Throws a usage Error instead.
Target require_target(const Invocation& call);

}  // namespace dlock
