#include "lock/acquire.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/duration.h"
#include "core/text.h"
#include "lock/reentry.h"
#include "lock/waiter.h"
#include "posix/clock.h"

namespace dlock {
namespace {

using Outcome = std::variant<std::vector<Grant>, Busy>;

class Acquisition {
 public:
  Acquisition(const Store& store, const Request& request, WaitObserver& observer,
              Interrupt& interrupt)
      : store_(store),
        request_(request),
        interrupt_(interrupt),
        waiter_(store, request, observer, interrupt),
        claim_(request.claim) {}

  Outcome run() {
    // A lease that keeps running out before the job can start will never do.
    constexpr int most_fruitless_visits = 4;
    for (int fruitless = 0; fruitless < most_fruitless_visits;) {
      const auto waits = waiter_.waits();
      if (auto outcome = visit()) {
        return std::move(*outcome);
      }
      store_.trace("the claim has lapsed; queueing again");
      waiter_.start_over();
      claim_.id = claim_.id.next();
      fruitless = waiter_.waits() == waits ? fruitless + 1 : 0;
    }
    throw Error(Error::Kind::unavailable,
                fmt::format("{} does not keep a claim long enough to use it (TTL {})",
                            store_.url().display(), format_duration(store_.ttl())),
                "the store or this machine is too slow for that; raise --ttl");
  }

 private:
  /// Empty if a claim lapsed on the way.
  std::optional<Outcome> visit() {
    // A map, so that every caller takes names in one order. Outer claims are all found first: a
    // request that they cannot cover is refused before anything is locked.
    std::map<Name, std::optional<Entry>> outers;
    for (const auto& name : request_.names) {
      outers[name] = find_outer(store_, name, request_.held, claim_, interrupt_);
    }
    std::vector<Grant> grants;
    for (const auto& [name, outer] : outers) {
      auto turn = take(name, outer);
      if (auto* busy = std::get_if<Busy>(&turn)) {
        return std::move(*busy);
      }
      if (std::holds_alternative<Lapsed>(turn)) {
        return std::nullopt;
      }
      grants.push_back(std::move(std::get<Grant>(turn)));
      if (grants.size() < outers.size()) {
        waiter_.look_after(name);
      }
    }
    if (!still_held()) {
      return std::nullopt;
    }
    if (waiter_.waits() > 0 && request_.still_wanted && !request_.still_wanted()) {
      return Busy{request_.names.front()};
    }
    std::ranges::sort(grants, {}, [&](const Grant& grant) {
      return std::ranges::find(request_.names, grant.name);
    });
    return grants;
  }

  Turn take(const Name& name, const std::optional<Entry>& outer) {
    claim_.since = posix::wall_now();
    store_.trace(fmt::format("{} {} on {}", outer ? "re-entering" : "asking for",
                             quote(name.text()), store_.url().display()));
    if (!outer) {
      return waiter_.take(name, claim_);
    }
    auto grant = reenter(store_, name, *outer, claim_, interrupt_);
    return grant ? Turn(std::move(*grant)) : Lapsed{};
  }

  /// Time has passed since the first grant, and this process may even have been stopped.
  bool still_held() {
    if ((waiter_.waits() > 0 && !waiter_.earlier_names_stand()) || !waiter_.keep_alive()) {
      return false;
    }
    const auto lease = store_.backend().lease();
    const auto now = posix::now();
    return !lease || now < stop_times(*lease, now, request_.grace).term;
  }

  const Store& store_;
  const Request& request_;
  Interrupt& interrupt_;
  Waiter waiter_;
  Claim claim_;
};

}  // namespace

Outcome acquire(const Store& store, const Request& request, WaitObserver& observer,
                Interrupt& interrupt) {
  if (request.claim.mode == Mode::semaphore && !store.backend().abilities().queues) {
    throw usage_error(fmt::format("--limit does not work on {}://, which cannot count holders",
                                  store.url().scheme),
                      "use a store that keeps a queue");
  }
  try {
    auto outcome = Acquisition(store, request, observer, interrupt).run();
    if (std::holds_alternative<Busy>(outcome)) {
      store.withdraw();
    }
    return outcome;
  } catch (const Interrupted&) {
    store.withdraw();
    throw;
  } catch (...) {
    store.withdraw_in_haste();
    throw;
  }
}

}  // namespace dlock
