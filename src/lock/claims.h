#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lock/store.h"

// What any process, on any host, can do with claims that it did not make.
namespace dlock {

/// Picks holders of one lock. Every field that is set must match.
struct Selector {
  Name name;
  std::optional<Token> token;
  std::optional<std::string> owner;
  std::optional<ClaimId> id;
};

/// The `lost` Error for a claim that someone has asked to break.
struct Broken : Error {
  Broken(Name lock, const Mark& mark);

  Name name;
};

/// The holders that match, outermost and oldest first.
Queue find_holders(const Store& store, const Selector& selector);

/// The `lost` Error for a selector that matches nothing.
Error not_held(const Store& store, const Selector& selector);

void throw_if_broken(const Name& name, const Entry& entry);

/// The innermost of the matching holders. Throws a `lost` Error if none holds undisturbed.
Entry check_claim(const Store& store, const Selector& selector);

/// Restarts the lease of the innermost claim without a keeper that matches, or that the one with
/// `Selector::id` is nested with, and returns it. If all have keepers, it only checks.
Entry renew_claim(const Store& store, const Selector& selector);

/// Ends the innermost `acquire` among `holders`.
void release_claim(const Store& store, const Selector& selector, const Queue& holders);

struct BreakOrder {
  bool now = false;
  std::optional<Millis> wait;
};

/// Returns when the claims that hold now, and any that re-enter them, are gone.
void break_claims(const Store& store, const Selector& selector, const BreakOrder& order);

/// Every lock that is held or waited for, sorted by name.
std::vector<LockState> list_locks(const Store& store, std::string_view prefix);

/// Removes what the dead process behind `id` has left in the queues of `names`.
void remove_orphans(const Store& store, const std::vector<Name>& names, const ClaimId& id);

}  // namespace dlock
