// The queue rule, the deadline and the periods.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "core/lease.h"
#include "core/period.h"
#include "core/queue.h"

namespace dlock {
namespace {

constexpr int shared = Claim::no_limit;

Entry entry(std::int64_t ticket, int limit) {
  const auto mode = limit == 1 ? Mode::exclusive : limit == shared ? Mode::shared : Mode::semaphore;
  return {std::to_string(ticket), Token{ticket}, 0, Claim{.mode = mode, .limit = limit}};
}

Queue queue_of(std::initializer_list<int> limits) {
  Queue queue;
  for (const int limit : limits) {
    queue.push_back(entry(static_cast<std::int64_t>(queue.size()) + 1, limit));
  }
  return queue;
}

TEST(Rule, GivesEveryKindOfLock) {
  EXPECT_EQ(count_holders({}), 0U);
  EXPECT_EQ(count_holders(queue_of({1, 1})), 1U);
  EXPECT_EQ(count_holders(queue_of({shared, shared, 1, shared})), 2U);
  EXPECT_EQ(count_holders(queue_of({3, 3, 3, 3})), 3U);
  EXPECT_EQ(count_holders(queue_of({3, 2, 3})), 2U);
  EXPECT_EQ(count_holders(queue_of({3, 3, 2, 3})), 2U);
}

TEST(Rule, CountsAReenteredPlaceOnce) {
  EXPECT_EQ(count_holders(Queue{entry(1, 1), entry(1, 1), entry(2, 1)}), 2U);
  EXPECT_EQ(count_holders(Queue{entry(1, 2), entry(1, 2), entry(2, 2), entry(3, 2)}), 3U);
}

TEST(Rule, ForeignClaimsExcludeEveryone) {
  EXPECT_EQ(count_holders(Queue{Entry{}, entry(1, shared)}), 1U);
  EXPECT_EQ(count_holders(Queue{Entry{}, Entry{}}), 1U);
}

/// A View with all left unread that may be.
Queue outline(std::span<const Entry> view) {
  Queue queue(view.begin(), view.end());
  const bool shares = view.back().limit() == shared;
  auto behind_nearest = view.size() - 1;
  while (shares && behind_nearest > 0 && view[behind_nearest - 1].limit() == shared) {
    --behind_nearest;
  }
  const int first_places =
      behind_nearest > 0 ? places_to_read(view.back().limit(), view[behind_nearest - 1].limit())
                         : 0;
  for (auto index = static_cast<std::size_t>(first_places); index + 1 < view.size(); ++index) {
    if (index + 1 != behind_nearest) {
      queue[index].claim.reset();
      queue[index].unread_but_shared = index >= behind_nearest;
    }
  }
  return queue;
}

/// Waiters that sleep and wake as dlock's do, so a missed wake-up shows as a sleeping holder.
class Simulation {
 public:
  void join(int limit) {
    queue_.push_back(entry(++last_, limit));
    look(queue_.back().key);
  }

  /// Returns how many were woken and had to sleep on.
  int remove(std::size_t index) {
    const auto key = queue_[index].key;
    queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(index));
    asleep_.erase(key);
    wasted_ = 0;
    notify(key, false);
    return wasted_;
  }

  [[nodiscard]] const Queue& queue() const { return queue_; }

  void check() const {
    const auto holders = count_holders(queue_);
    std::set<int> slots;
    for (std::size_t index = 0; index < queue_.size(); ++index) {
      const auto& claim = *queue_[index].claim;
      ASSERT_EQ(asleep_.contains(queue_[index].key), index >= holders);
      ASSERT_TRUE(index >= holders || holders <= static_cast<std::size_t>(claim.limit));
      ASSERT_EQ(claim.slot.has_value(), index < holders && claim.mode == Mode::semaphore);
      ASSERT_TRUE(!claim.slot || (*claim.slot < claim.limit && slots.insert(*claim.slot).second));
    }
  }

 private:
  void look(const std::string& key) {
    const auto own = std::ranges::find(queue_, key, &Entry::key);
    const std::span view(queue_.begin(), own + 1);
    EXPECT_EQ(count_holders(outline(view)) < view.size(), count_holders(view) < view.size());
    if (count_holders(view) < view.size()) {
      asleep_[key] = blockers_of(outline(view), view.size() - 1);
      ++wasted_;
    } else if (own->claim->mode == Mode::semaphore) {
      while (const auto choice = next_slot(view)) {
        queue_[choice->index].claim->slot = choice->slot;
        notify(queue_[choice->index].key, true);
      }
    }
  }

  void notify(const std::string& key, bool only_updated) {
    for (const auto& [waiter, blockers] : std::map(asleep_)) {
      if ((blockers.or_updated || !only_updated) &&
          std::ranges::count(blockers.entries, key, &Entry::key) != 0 &&
          asleep_.erase(waiter) != 0) {
        look(waiter);
      }
    }
  }

  Queue queue_;
  std::map<std::string, Blockers> asleep_;
  std::int64_t last_ = 0;
  int wasted_ = 0;
};

TEST(Rule, HoldsOverRandomHistories) {
  constexpr std::array limits{1, 2, 3, 3, 3, 5, shared, shared};
  for (unsigned seed = 0; seed < 100 && !HasFatalFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Simulation lock;
    for (int step = 0; step < 100 && !HasFatalFailure(); ++step) {
      const auto size = lock.queue().size();
      const auto holders = count_holders(lock.queue());
      if (size == 0 || (size < 12 && random() % 5 < 3)) {
        lock.join(limits.at(random() % limits.size()));
        ASSERT_GE(count_holders(lock.queue()), holders);
      } else {
        const auto index = random() % size;
        lock.remove(index);
        ASSERT_GE(count_holders(lock.queue()), holders - (index < holders ? 1 : 0));
      }
      lock.check();
    }
  }
}

TEST(Rule, ReleaseWakesAtMostTwoInVain) {
  for (const auto& pattern : std::vector<std::vector<int>>{
           {1}, {3}, {10}, {1, shared, shared, shared}, {1, 3, 3, 3, 3, 3, 3, 3, 3}}) {
    std::mt19937 random(1);
    Simulation lock;
    for (std::size_t index = 0; index < 60; ++index) {
      lock.join(pattern[index % pattern.size()]);
    }
    while (!lock.queue().empty()) {
      ASSERT_LE(lock.remove(random() % count_holders(lock.queue())), 2);
    }
  }
}

TEST(StopTimes, LeaveRoomForGraceAndDrift) {
  const Lease lease{Instant(100s), 30s};
  const auto times = stop_times(lease, lease.from, std::nullopt);
  EXPECT_EQ(times.kill, Instant(128'400ms));
  EXPECT_EQ(times.term, Instant(123'400ms));
  EXPECT_EQ(stop_times(lease, lease.from, 2s).term, Instant(126'400ms));
}

TEST(StopTimes, LongGraceLeavesHalfTheTimeForRenewals) {
  const Lease lease{Instant(100s), 30s};
  EXPECT_EQ(stop_times(lease, Instant(108'400ms), 60s).term, Instant(118'400ms));
  EXPECT_EQ(stop_times(lease, Instant(200s), 60s).term, Instant(128'400ms));
  EXPECT_EQ(grace_at_stake(30s, 60s), 15s);
}

// Central Europe in 2027: summer time from 28 March to 31 October, both at 01:00 UTC.
constexpr WallTime spring = std::chrono::sys_days(std::chrono::year(2027) / 3 / 28) + 1h;
constexpr WallTime autumn = std::chrono::sys_days(std::chrono::year(2027) / 10 / 31) + 1h;

std::chrono::seconds berlin(WallTime time) {
  return time >= spring && time < autumn ? 2h : 1h;
}

TEST(Period, DayIsItsLocalDate) {
  EXPECT_EQ(period_at(spring - 2h - 1s, 24h, berlin), "2027-03-27");
  EXPECT_EQ(period_at(spring - 2h, 24h, berlin), "2027-03-28");
  EXPECT_EQ(period_at(autumn + 22h - 1s, 24h, berlin), "2027-10-31");
}

TEST(Period, KeepsItsStartAcrossAChangeOfTheClock) {
  EXPECT_EQ(period_at(spring + 1h, 6h, berlin), "2027-03-27T23:00:00Z");
  EXPECT_EQ(period_at(autumn + 1h, 6h, berlin), "2027-10-30T22:00:00Z");
  EXPECT_EQ(period_at(spring + 5min, 2h, berlin), "2027-03-28T01:00:00Z");
}

TEST(Period, EachCronTimeStartsANewOneAndNothingElseDoes) {
  for (const auto change : {spring, autumn}) {
    for (const std::chrono::seconds length : {10min, 60min, 120min, 180min, 360min, 720min}) {
      std::set<std::string> seen;
      for (auto time = change - 26h; time < change + 26h; time += 5min) {
        const bool is_first = seen.empty();
        const bool is_new = seen.insert(period_at(time, length, berlin)).second;
        const bool is_cron_time = (time + berlin(time)).time_since_epoch() % length == 0s;
        // Cron runs a job whose time was skipped right after the change.
        const bool makes_up = time == spring && 2h % length == 0s;
        EXPECT_TRUE(is_first || is_new == (is_cron_time || makes_up)) << length.count();
      }
    }
  }
}

}  // namespace
}  // namespace dlock
