#pragma once

#include <optional>
#include <vector>

#include "core/held.h"
#include "lock/grant.h"
#include "lock/store.h"

namespace dlock {

/// The innermost claim on `name` in `held` that still holds in this store. Claim ids are random,
/// so it does not matter how the outer caller spelt the store's address.
/// Throws Broken if that claim is being broken, and a usage Error if `wanted` asks for more.
std::optional<Entry> find_outer(const Store& store, const Name& name,
                                const std::vector<HeldLock>& held, const Claim& wanted,
                                Interrupt& interrupt);

/// Empty if `outer` has gone in the meantime.
std::optional<Grant> reenter(const Store& store, const Name& name, const Entry& outer, Claim wanted,
                             Interrupt& interrupt);

}  // namespace dlock
