#include "lock/holding.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/duration.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock {

Holding::Holding(const Store& store, std::vector<Grant> grants, std::optional<Millis> grace)
    : store_(store), grants_(std::move(grants)), grace_(grace) {
  const auto now = posix::wall_now();
  for (auto& grant : grants_) {
    if (now - grant.claim().since > 1s && grant.claim().depth == 0) {
      grant.entry.claim->since = now;
      redated_.push_back(grant);
    }
  }
  plan();
}

Millis Holding::grace_at_stake() const {
  return dlock::grace_at_stake(lease_ ? lease_->ttl : store_.ttl(), grace_);
}

void Holding::plan() {
  lease_ = store_.backend().lease();
  if (lease_) {
    const auto now = posix::now();
    stop_times_ = dlock::stop_times(*lease_, now, grace_);
    // With a long grace, TERM can be due before the backend's usual renewal.
    const auto halfway = now + std::max<BootClock::duration>((stop_times_.term - now) / 2, 20ms);
    renew_at_ = std::min(lease_->renew_at, halfway);
  }
}

Deadline Holding::attempt(Interrupt& interrupt) const {
  return {posix::now() + std::min(lease_ ? lease_->ttl / 6 : store_.patience(), store_.patience()),
          &interrupt};
}

void Holding::keep(Dependent& dependent, Millis delay) {
  watch_from_ = posix::now() + delay;
  for (const auto& grant : grants_) {
    if (grant.claim().mark) {
      dependent.evict({grant.name, grant.claim().mark});
    }
  }
  while (!dependent.fired()) {
    const auto now = posix::now();
    if (now >= renew_at_) {
      if (const auto pause = pause_after(&Holding::renew, dependent)) {
        renew_at_ = now + *pause;
      }
    } else if (now < watch_from_ || lost_) {
      posix::sleep_until({std::min(renew_at_, lost_ ? never : watch_from_), &dependent});
    } else if (const auto pause = pause_after(&Holding::watch, dependent)) {
      watch_from_ = posix::now() + *pause;
    }
  }
}

/// Takes the step. If that fails, returns how long to leave it alone.
std::optional<Millis> Holding::pause_after(void (Holding::*step)(Dependent&),
                                           Dependent& dependent) {
  const auto note = [&](const std::exception& failure) {
    if (!dependent.fired()) {
      trouble_ = failure.what();
      store_.trace(
          fmt::format("cannot {}: {}", step == &Holding::renew ? "renew" : "watch", trouble_));
    }
  };
  try {
    (this->*step)(dependent);
    return std::nullopt;
  } catch (const NoAnswer& silence) {
    note(silence);
    return std::min(store_.ttl() / 40, 250ms);
  } catch (const std::exception& refusal) {
    note(refusal);
    if (!lease_ && !dependent.fired()) {
      // No deadline will stop the job, and its claim can no longer be seen.
      lose(dependent, std::nullopt);
    }
    return std::min(store_.ttl() / 6, 2000ms);
  }
}

void Holding::renew(Dependent& dependent) {
  const auto standing = store_.backend().renew(attempt(dependent));
  trouble_.clear();
  if (!standing.intact) {
    lose(dependent, standing.lost);
  }
  plan();
  if (lost_) {
    // Only to keep the other names until the job is dead.
    renew_at_ = std::max(renew_at_, posix::now() + store_.ttl() / 10);
    return;
  }
  dependent.extend(stop_times_);
  store_.trace(fmt::format("renewed; the job must end within {}",
                           format_duration(to_millis(stop_times_.kill - posix::now()))));
}

void Holding::watch(Dependent& dependent) {
  record_grant_time(attempt(dependent).capped(renew_at_));
  const auto changed = store_.backend().await_change({renew_at_, &dependent});
  if (!changed) {
    return;
  }
  const auto view = store_.backend().look(*changed, attempt(dependent));
  if (view.queue.empty() || !view.queue.back().claim) {
    lose(dependent, changed);
  } else if (const auto& mark = view.queue.back().claim->mark) {
    dependent.evict({*changed, mark});
  }
}

void Holding::lose(Dependent& dependent, const std::optional<Name>& name) {
  if (!std::exchange(lost_, true)) {
    dependent.evict({name.value_or(grants_.front().name)});
    store_.trace("the claim is no longer in the store");
  }
}

void Holding::record_grant_time(Deadline deadline) {
  for (const auto& grant : std::exchange(redated_, {})) {
    try {
      store_.backend().update(grant.name, grant.entry, grant.claim(), deadline);
    } catch (const NoAnswer& silence) {
      store_.trace(fmt::format("cannot record the time of the grant: {}", silence.what()));
    }
  }
}

Standing Holding::release() {
  const auto expiry = lease_ ? lease_->end() : never;
  // Once the lease has run out, the store does the releasing.
  const auto give_up = store_.deadline().capped(std::max(expiry, posix::now() + 1s));
  const auto standing = store_.leave(give_up);
  store_.trace("released");
  // A claim that expired after its job had ended is no loss.
  return posix::now() < expiry ? standing : Standing{};
}

}  // namespace dlock
