#include "lock/waiter.h"

#include <fmt/core.h>

#include <algorithm>

#include "lock/claims.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock {
namespace {

// A store may count its closure from the start of a connection, which must then not fall idle.
constexpr Millis longest_pause_while_closed = 500ms;

bool is_granted(const View& view) {
  return count_holders(view.queue) == view.queue.size();
}

std::span<const Entry> ahead_in(const View& view) {
  return std::span(view.queue).first(view.queue.size() - 1);
}

Busy busy(const Name& name, const View& view) {
  const auto ahead = ahead_in(view);
  return {name, {ahead.begin(), ahead.end()}};
}

}  // namespace

Waiter::Waiter(const Store& store, const Request& request, WaitObserver& observer,
               Interrupt& interrupt)
    : store_(store),
      request_(request),
      observer_(observer),
      interrupt_(interrupt),
      give_up_(request.wait ? posix::now() + *request.wait : never) {}

Turn Waiter::take(const Name& name, const Claim& claim) {
  View view = join(name, claim);
  while (!view.queue.empty()) {
    if (is_granted(view)) {
      if (take_slot(name, view.queue)) {
        return Grant{name, std::move(view.queue.back())};
      }
      view = look(name);
    } else if (out_of_time()) {
      return busy(name, view);
    } else {
      ++waits_;
      observer_.waiting(name, ahead_in(view));
      view = sleep(name, std::move(view));
    }
  }
  return Lapsed{};
}

bool Waiter::keep_alive() {
  if (posix::now() < next_renewal()) {
    return true;
  }
  const auto longest = store_.backend().lease()->ttl / 3;
  return ask([&](Backend& backend, Deadline attempt) {
    // One slow attempt must not use up the lease.
    return backend.renew(attempt.capped(posix::now() + longest)).intact;
  });
}

bool Waiter::earlier_names_stand() {
  return std::ranges::all_of(earlier_, [&](const Name& name) {
    const auto view = look(name);
    if (!view.queue.empty()) {
      throw_if_broken(name, view.queue.back());
    }
    return !view.queue.empty();
  });
}

void Waiter::start_over() {
  earlier_.clear();
  store_.leave(patience());
}

View Waiter::look(const Name& name) {
  return ask([&](Backend& backend, Deadline attempt) { return backend.look(name, attempt); });
}

Deadline Waiter::patience() const {
  const auto now = posix::now();
  if (waits_ == 0 || now >= give_up_) {
    return store_.deadline(&interrupt_);
  }
  // A place in the queue is worth riding out an outage for. Even the last moment of a wait leaves
  // time for one honest attempt, so that a store that is up is not called unavailable.
  const auto at_least = now + std::min(store_.patience(), 1000ms);
  return {std::max(std::min(now + store_.ttl(), give_up_), at_least), &interrupt_};
}

Instant Waiter::next_renewal() const {
  const auto lease = store_.backend().lease();
  return lease ? lease->renew_at : never;
}

bool Waiter::out_of_time() const {
  return posix::now() >= give_up_ ||
         (waits_ > 0 && request_.still_wanted && !request_.still_wanted());
}

View Waiter::join(const Name& name, const Claim& claim) {
  while (keep_alive()) {
    auto view =
        ask([&](Backend& backend, Deadline attempt) { return backend.join(name, claim, attempt); });
    if (!view.closed_for) {
      return view;
    }
    // A closed store is not a busy lock, so this time does not count against the wait.
    observer_.store_closed(*view.closed_for);
    const auto start = posix::now();
    const auto pause = std::min(*view.closed_for, longest_pause_while_closed);
    posix::sleep_until({std::min(start + pause, next_renewal()), &interrupt_});
    if (interrupt_.fired()) {
      throw Interrupted();
    }
    give_up_ = give_up_ == never ? never : give_up_ + (posix::now() - start);
  }
  return {};
}

/// Returns a newer view, or at the end of the wait possibly the same one.
View Waiter::sleep(const Name& name, View view) {
  const auto blockers = blockers_of(view.queue, view.queue.size() - 1);
  // The claim ahead passes a wake-up on by taking its slot, which a stopped process does not do.
  const auto look_at = blockers.or_updated ? posix::now() + store_.ttl() : never;
  if (recheck_at_ == never && (request_.still_wanted || !earlier_.empty())) {
    recheck_at_ = posix::now() + 1s;
  }
  while (!out_of_time()) {
    if (!keep_alive()) {
      return {};
    }
    if (posix::now() >= recheck_at_) {
      if (!earlier_names_stand()) {
        return {};
      }
      recheck_at_ = posix::now() + 1s;
    }
    const auto wake =
        std::min({give_up_, next_renewal(), observer_.next_update(), look_at, recheck_at_});
    auto newer = await_turn(name, blockers, wake);
    if (interrupt_.fired()) {
      throw Interrupted();
    }
    // The observer hears of each view.
    if (newer || posix::now() >= std::min(look_at, observer_.next_update())) {
      return newer ? std::move(*newer) : look(name);
    }
  }
  // "Busy" needs a store that still answers.
  auto last = look(name);
  return last.queue.empty() ? view : last;
}

std::optional<View> Waiter::await_turn(const Name& name, const Blockers& blockers, Instant wake) {
  try {
    return store_.backend().await_turn(name, blockers, {wake, &interrupt_});
  } catch (const NoAnswer& silence) {
    store_.trace(fmt::format("no answer: {}", silence.what()));
  }
  // Sleeping on would hide an outage, and only an answer shows that it is over.
  posix::sleep_until({std::min(wake, posix::now() + 50ms), &interrupt_});
  return look(name);
}

/// Gives slots to the claims ahead that lack one, and then to our own, which is last.
/// False if `queue` has turned out to be stale.
bool Waiter::take_slot(const Name& name, Queue& queue) {
  if (queue.back().claim->mode != Mode::semaphore) {
    return true;
  }
  while (const auto choice = next_slot(queue)) {
    auto& entry = queue[choice->index];
    auto claim = *entry.claim;
    claim.slot = choice->slot;
    claim.since = posix::wall_now();
    if (!ask([&](Backend& backend, Deadline attempt) {
          return backend.update(name, entry, claim, attempt);
        })) {
      return false;
    }
    entry.claim = std::move(claim);
  }
  return true;
}

}  // namespace dlock
