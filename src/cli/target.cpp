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
    std::ranges::stable_partition(held, [&](const HeldLock& one) { return one.backend == chosen; });
  }
  return held;
}

/// The first of `held`, and those that it re-enters. An environment file that later steps share
/// keeps an entry after its release.
Selector with_outer_claims(const std::vector<HeldLock>& held) {
  Selector selector{held.front().name, held.front().token};
  for (const auto& lock : held) {
    if (lock.name == selector.name && lock.token == selector.token) {
      selector.ids.push_back(lock.id);
    }
  }
  return selector;
}

/// The first lock of `held` on which `owner` has a claim, or else the last.
Target find_owner(const Invocation& call, const std::vector<HeldLock>& held,
                  const std::string& owner) {
  for (auto lock = held.begin();; ++lock) {
    Target target{{.name = lock->name, .owner = owner}, StoreOptions(call, lock->backend).open()};
    if (lock + 1 == held.end() || !find_holders(target.store, target.selector).empty()) {
      return target;
    }
  }
}

std::optional<Name> given_name(const Arguments& arguments) {
  // Empty is what the variable of a step that never ran expands to.
  const bool has_none =
      arguments.words.empty() || (arguments.if_acquired && arguments.words.front().empty());
  return has_none ? std::nullopt : std::optional(Name(arguments.words.front()));
}

}  // namespace

std::optional<Target> find_target(const Invocation& call) {
  const auto& arguments = call.arguments;
  refuse_together(arguments.token && arguments.owner, "--token", "--owner",
                  "either one names the claim; keep one");
  const auto token = token_value(arguments.token, "--token");
  const auto owner = owner_value(arguments);
  const auto name = given_name(arguments);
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
  return Target{token ? Selector{held.front().name, token} : with_outer_claims(held),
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
