#include "cli/target.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/request.h"
#include "cli/store_options.h"
#include "cli/values.h"
#include "core/text.h"

namespace dlock {
namespace {

/// The entries of DLOCK_HELD that the options allow, innermost first.
std::vector<HeldLock> candidates(const Arguments& arguments, const std::optional<Name>& name,
                                 std::optional<Token> token) {
  auto held = inherited_locks();
  std::erase_if(held, [&](const HeldLock& one) {
    return (name && one.name != *name) || (token && one.token != *token);
  });
  std::ranges::reverse(held);
  if (nonempty_value(arguments.backend, "--backend")) {
    // The others stay, since one store can have several addresses.
    const auto chosen = Url::parse(*arguments.backend).without_password();
    std::stable_partition(held.begin(), held.end(),
                          [&](const HeldLock& one) { return one.backend == chosen; });
  }
  return held;
}

Selector claim_of(const HeldLock& lock) {
  return {lock.name, lock.token, std::nullopt, lock.id};
}

/// Passes over claims that are another owner's. One that has gone may have been this owner's.
Target find_owner(const Invocation& call, const std::vector<HeldLock>& held,
                  const std::string& owner) {
  const auto is_anothers = [&](const Entry& entry) { return entry.claim->owner != owner; };
  for (auto lock = held.begin();; ++lock) {
    auto store = StoreOptions(call, lock->backend).open();
    if (lock + 1 == held.end() ||
        std::ranges::none_of(find_holders(store, claim_of(*lock)), is_anothers)) {
      return {{.name = lock->name, .owner = owner}, std::move(store)};
    }
  }
}

}  // namespace

std::optional<Target> find_target(const Invocation& call) {
  const auto& arguments = call.arguments;
  refuse_together(arguments.token && arguments.owner, "--token", "--owner",
                  "either one names the claim; keep one");
  const auto token = token_value(arguments.token, "--token");
  const auto owner = owner_value(arguments);
  const auto name =
      arguments.words.empty() ? std::nullopt : std::optional(Name(arguments.words.front()));
  if (name && (token || owner)) {
    return Target{{*name, token, owner}, StoreOptions(call).open()};
  }
  const auto held = candidates(arguments, name, token);
  if (held.empty()) {
    return std::nullopt;
  }
  if (owner) {
    return find_owner(call, held, *owner);
  }
  return Target{token ? Selector{held.front().name, token} : claim_of(held.front()),
                StoreOptions(call, held.front().backend).open()};
}

Target require_target(const Invocation& call) {
  if (auto target = find_target(call)) {
    return std::move(*target);
  }
  const auto& arguments = call.arguments;
  if (arguments.token || arguments.owner) {
    throw usage_error("the lock's name is missing", "give NAME as well as --token or --owner");
  }
  throw usage_error(
      fmt::format("which claim? DLOCK_HELD has no entry{}",
                  arguments.words.empty() ? "" : " for " + quote(arguments.words.front())),
      "give NAME with --token or --owner; to take a lock from someone else, use 'dlock break'");
}

}  // namespace dlock
