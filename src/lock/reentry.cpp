#include "lock/reentry.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "lock/claims.h"

namespace dlock {
namespace {

std::string kind_of(const Claim& claim) {
  return claim.mode == Mode::semaphore ? fmt::format("with --limit {}", claim.limit)
         : claim.mode == Mode::shared  ? "as shared"
                                       : "as exclusive";
}

}  // namespace

std::optional<Entry> find_outer(const Store& store, const Name& name,
                                const std::vector<HeldLock>& held, const Claim& wanted,
                                Interrupt& interrupt) {
  if (std::ranges::find(held, name, &HeldLock::name) == held.end()) {
    return std::nullopt;
  }
  const auto is_around = [&](const Entry& entry) {
    return std::ranges::any_of(held, [&](const HeldLock& lock) {
      return lock.name == name && entry.ticket == lock.token && entry.claim &&
             entry.claim->id == lock.id;
    });
  };
  const auto around = store.holders(name, is_around, &interrupt);
  if (around.empty()) {
    return std::nullopt;
  }
  const auto& outer = *std::ranges::max_element(
      around, {}, [](const Entry& entry) { return std::pair(entry.ticket, entry.claim->depth); });
  throw_if_broken(name, outer);
  if (wanted.limit < outer.limit()) {
    throw usage_error(fmt::format("{} is held {} around this command, which asks for it {}",
                                  quote(name.text()), kind_of(*outer.claim), kind_of(wanted)),
                      "it would wait for itself; take the stronger lock on the outside");
  }
  return outer;
}

std::optional<Grant> reenter(const Store& store, const Name& name, const Entry& outer, Claim wanted,
                             Interrupt& interrupt) {
  // The place keeps its strength when the outer claim leaves.
  wanted.mode = outer.claim->mode;
  wanted.limit = outer.claim->limit;
  wanted.slot = outer.claim->slot;
  wanted.depth = outer.claim->depth + 1;
  const bool entered =
      store.ask(store.deadline(&interrupt), [&](Backend& backend, Deadline attempt) {
        return backend.reenter(name, outer, wanted, attempt);
      });
  if (!entered) {
    return std::nullopt;
  }
  return Grant{name, {.ticket = outer.ticket, .claim = std::move(wanted)}};
}

}  // namespace dlock
