#include "lock/claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/process.h"
#include "posix/wait.h"

namespace dlock {
namespace {

// How long a keeper gets to hear of its release, and a holder of `break --now`.
constexpr auto keeper_answers_within = 3s;
constexpr auto courtesy = 100ms;

bool matches(const Selector& selector, const Entry& entry) {
  return (!selector.token || entry.ticket == *selector.token) &&
         (!selector.owner || (entry.claim && entry.claim->owner == selector.owner)) &&
         (!selector.id || (entry.claim && entry.claim->id == *selector.id));
}

bool can_answer(const Entry& entry) {
  return entry.claim && entry.claim->role != Role::lease;
}

LockState read_where(const Store& store, const Name& name, const EntryFilter& wanted) {
  auto lock = store.read(name);
  std::erase_if(lock.queue, std::not_fn(wanted));
  return lock;
}

/// False if the claim had gone, as far as can be told.
bool remove(const Store& store, const Name& name, const Entry& entry) {
  int attempts = 0;
  const bool removed = store.ask([&](Backend& backend, Deadline attempt) {
    ++attempts;
    return backend.remove(name, entry, attempt);
  });
  return removed || attempts > 1;
}

/// Marks the claims that pass `wanted`, starting from `targets`, until they have gone or it is
/// `until`. Returns those that are left, or that may come back to a store that is recovering.
Queue ask_to_leave(const Store& store, const Name& name, Queue targets, const EntryFilter& wanted,
                   Mark::Kind why, Instant until) {
  const Mark mark{why, posix::user_name() + "@" + posix::host_name()};
  BootClock::duration pause = 100us;
  bool seen_since_restart = false;
  while (!targets.empty()) {
    for (const auto& entry : targets) {
      if (can_answer(entry) && (!entry.claim->mark || entry.claim->mark->kind != mark.kind)) {
        auto marked = *entry.claim;
        marked.mark = mark;
        store.ask([&](Backend& backend, Deadline attempt) {
          return backend.update(name, entry, marked, attempt);
        });
      }
    }
    const bool last_look = posix::now() >= until;
    posix::sleep_until({std::min(posix::now() + pause, until)});
    pause = std::min<BootClock::duration>(pause * 3 / 2, 100ms);
    auto lock = read_where(store, name, wanted);
    if (!lock.queue.empty() || !lock.recovering || seen_since_restart) {
      targets = std::move(lock.queue);
      seen_since_restart = lock.recovering;
    }
    if (last_look) {
      break;
    }
  }
  return targets;
}

/// Asks first, so that a holder that listens can say who broke its lock.
void remove_now(const Store& store, const Name& name, Queue targets, const EntryFilter& wanted) {
  const auto until = posix::now() + (std::ranges::any_of(targets, can_answer) ? courtesy : 0ms);
  try {
    targets = ask_to_leave(store, name, targets, wanted, Mark::Kind::broken, until);
  } catch (const Error& error) {
    // A store that is full takes no mark, but still removes.
    store.trace(fmt::format("cannot ask the holder to stop: {}", error.what()));
  }
  for (const auto& entry : targets) {
    remove(store, name, entry);
  }
}

const Entry& innermost_acquire(const Store& store, const Selector& selector, const Queue& holders) {
  if (holders.empty()) {
    throw not_held(store, selector);
  }
  const auto found = std::find_if(holders.rbegin(), holders.rend(), [](const Entry& entry) {
    return entry.claim && entry.claim->role != Role::run;
  });
  if (found == holders.rend()) {
    throw Error(Error::Kind::lost,
                fmt::format("that claim on {} was not taken by 'dlock acquire'",
                            quote(selector.name.text())),
                "a run keeps its lock until its job ends; 'dlock break' stops it");
  }
  return *found;
}

}  // namespace

Broken::Broken(Name lock, const Mark& mark)
    : Error(Kind::lost,
            fmt::format("the lock {} was broken by {}", quote(lock.text()), printable(mark.by))),
      name(std::move(lock)) {}

void throw_if_broken(const Name& name, const Entry& entry) {
  if (entry.claim && entry.claim->mark && entry.claim->mark->kind == Mark::Kind::broken) {
    throw Broken(name, *entry.claim->mark);
  }
}

Queue find_holders(const Store& store, const Selector& selector) {
  auto holders =
      store.holders(selector.name, [&](const Entry& entry) { return matches(selector, entry); });
  std::ranges::stable_sort(holders, {}, [](const Entry& entry) {
    return std::pair(entry.ticket, entry.claim ? entry.claim->depth : 0);
  });
  return holders;
}

Error not_held(const Store& store, const Selector& selector) {
  const auto how = selector.token   ? fmt::format(" with token {}", selector.token->value)
                   : selector.owner ? fmt::format(" by owner {}", quote(*selector.owner))
                                    : "";
  return {Error::Kind::lost,
          fmt::format("the lock {} is not held{} on {}", quote(selector.name.text()), how,
                      store.url().display()),
          "it may have expired, or been released or broken; 'dlock status' shows who holds it"};
}

Entry check_claim(const Store& store, const Selector& selector) {
  return store.ask([&](Backend& /*backend*/, Deadline /*attempt*/) {
    const auto holders = find_holders(store, selector);
    if (holders.empty()) {
      throw not_held(store, selector);
    }
    throw_if_broken(selector.name, holders.back());
    if (holders.back().in_doubt) {
      throw NoAnswer("too few servers answer to tell whether the claim still holds");
    }
    return holders.back();
  });
}

Entry renew_claim(const Store& store, const Selector& selector) {
  const auto holders = find_holders(store, {selector.name, selector.token, selector.owner});
  const auto is_selected = [&](const Entry& entry) { return matches(selector, entry); };
  // After a restart, it may come back later than those that it is nested with.
  if (!holders.empty() && std::ranges::none_of(holders, is_selected) &&
      find_holders(store, selector).empty()) {
    throw not_held(store, selector);
  }
  const auto& innermost = innermost_acquire(store, selector, holders);
  throw_if_broken(selector.name, innermost);
  const auto lease = std::find_if(holders.rbegin(), holders.rend(), [&](const Entry& entry) {
    return entry.ticket == innermost.ticket && entry.claim && entry.claim->role == Role::lease;
  });
  if (lease == holders.rend()) {
    return innermost.in_doubt ? check_claim(store, selector) : innermost;
  }
  auto entry = *lease;
  if (!store.ask([&](Backend& backend, Deadline attempt) {
        return backend.extend(selector.name, entry, attempt);
      })) {
    throw not_held(store, selector);
  }
  entry.expires_in = entry.claim->ttl;
  return entry;
}

void release_claim(const Store& store, const Selector& selector, const Queue& holders) {
  const auto& entry = innermost_acquire(store, selector, holders);
  if (!entry.claim->signals_on_loss) {
    if (!remove(store, selector.name, entry)) {
      throw not_held(store, selector);
    }
  } else {
    // Its keeper would take a removal for a loss, and stop the very script that is releasing.
    const auto same = [&](const Entry& other) {
      return other.claim && other.claim->id == entry.claim->id;
    };
    for (const auto& unanswered :
         ask_to_leave(store, selector.name, {entry}, same, Mark::Kind::released,
                      posix::now() + keeper_answers_within)) {
      remove(store, selector.name, unanswered);
    }
  }
  throw_if_broken(selector.name, entry);
}

void break_claims(const Store& store, const Selector& selector, const BreakOrder& order) {
  const auto& name = selector.name;
  const auto holders = find_holders(store, selector);
  if (holders.empty() && selector.token) {
    throw not_held(store, selector);
  }
  if (!order.now && !std::ranges::all_of(holders, can_answer)) {
    throw Error(Error::Kind::busy,
                fmt::format("{} has a holder that cannot be asked to stop: a --no-keeper lease, "
                            "or another client's claim",
                            quote(name.text())),
                "make sure that its work has ended, then use --now");
  }
  const auto in_their_place = [&](const Entry& entry) {
    return std::ranges::any_of(holders, [&](const Entry& holder) {
      return holder.claim ? entry.ticket == holder.ticket : entry.key == holder.key;
    });
  };
  if (order.now) {
    remove_now(store, name, holders, in_their_place);
    return;
  }
  const auto until = order.wait ? posix::now() + *order.wait : never;
  if (!ask_to_leave(store, name, holders, in_their_place, Mark::Kind::broken, until).empty()) {
    throw Error(Error::Kind::busy,
                fmt::format("the holder of {} has been asked to stop, but has not let go yet",
                            quote(name.text())),
                "wait longer, or use --now if it cannot answer");
  }
}

std::vector<LockState> list_locks(const Store& store, std::string_view prefix) {
  std::map<Name, LockState> found;
  for (std::optional<std::string> cursor = ""; cursor;) {
    auto page = store.ask_at_length(
        [&](Backend& backend, Deadline attempt) { return backend.list(prefix, *cursor, attempt); });
    for (auto& lock : page.locks) {
      if (!lock.queue.empty() && lock.name.text().starts_with(prefix)) {
        found.insert_or_assign(Name(lock.name), std::move(lock));
      }
    }
    cursor = std::move(page.next);
  }
  std::vector<LockState> locks;
  locks.reserve(found.size());
  for (auto& [name, lock] : found) {
    locks.push_back(std::move(lock));
  }
  return locks;
}

void remove_orphans(const Store& store, const std::vector<Name>& names, const ClaimId& id) {
  const auto orphan = [&](const Entry& entry) {
    return entry.claim && entry.claim->id.same_origin(id);
  };
  for (const auto& name : names) {
    for (const auto& entry : read_where(store, name, orphan).queue) {
      remove(store, name, entry);
    }
  }
}

}  // namespace dlock
