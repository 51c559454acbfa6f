#include "cli/target.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/request.h"
#include "cli/store_options.h"
#include "cli/values.h"
#include "core/text.h"

namespace dlock {

std::optional<Target> find_target(const Invocation& call) {
  const auto& arguments = call.arguments;
  refuse_together(arguments.token && arguments.owner, "--token", "--owner",
                  "either one names the claim; keep one");
  const auto token = token_value(arguments.token, "--token");
  const auto owner = nonempty_value(arguments.owner, "--owner");
  const auto name =
      arguments.words.empty() ? std::nullopt : std::optional(Name(arguments.words.front()));
  if (name && (token || owner)) {
    return Target{{*name, token, owner}, StoreOptions(call).open()};
  }
  const auto held = inherited_locks();
  const auto lock = std::find_if(held.rbegin(), held.rend(), [&](const HeldLock& one) {
    return (!name || one.name == *name) && (!token || one.token == *token);
  });
  if (lock != held.rend()) {
    auto selector = token || owner ? Selector{lock->name, token, owner}
                                   : Selector{lock->name, lock->token, std::nullopt, lock->id};
    return Target{std::move(selector), StoreOptions(call, lock->backend).open()};
  }
  if (token || owner) {
    throw usage_error("the lock's name is missing", "give NAME as well as --token or --owner");
  }
  return std::nullopt;
}

Target require_target(const Invocation& call) {
  auto target = find_target(call);
  if (!target) {
    const auto& words = call.arguments.words;
    throw usage_error(
        fmt::format("which claim? DLOCK_HELD has no entry{}",
                    words.empty() ? "" : " for " + quote(words.front())),
        "give NAME with --token or --owner; to take a lock from someone else, use 'dlock break'");
  }
  return std::move(*target);
}

}  // namespace dlock
