// The promises of core/backend.h. Suites named Queued and Leased run on stores that have queues
// and leases.

#include <set>

#include "client.h"
#include "lock/claims.h"
#include "posix/wait.h"

namespace dlock {
namespace {

constexpr Millis patience = 20s;

class Every : public testing::Test {
 protected:
  const Name name = fresh_name();
  Client first;
  Client second;
  Client onlooker;
};
using Queued = Every;
using Leased = Every;

/// As a holder would: by watching, and by renewing when that is due.
bool notices_loss(const Client& holder, const Name& name) {
  for (const auto give_up = posix::now() + patience; posix::now() < give_up;) {
    const auto changed = holder.backend().await_change({posix::now() + 300ms});
    if (changed ? holder.look(name).empty() : !holder.call(&Backend::renew).intact) {
      return true;
    }
  }
  return false;
}

TEST_F(Every, FreeLockIsGrantedAndStoresTheClaim) {
  const auto view = first.join(name);
  ASSERT_EQ(view.size(), 1U);
  EXPECT_GT(view[0].ticket.value, 0);
  EXPECT_LE(view[0].ticket.value, Token::max);

  const auto queue = onlooker.read(name);
  ASSERT_EQ(queue.size(), 1U);
  EXPECT_EQ(queue[0].ticket, view[0].ticket);
  ASSERT_TRUE(queue[0].claim);
  EXPECT_EQ(queue[0].claim->id, first.claim.id);
  EXPECT_EQ(queue[0].claim->note, first.claim.note);
}

TEST_F(Every, SecondClaimStandsBehindTheFirst) {
  first.join(name);
  const auto view = second.join(name);
  ASSERT_EQ(view.size(), 2U);
  EXPECT_FALSE(granted(view));
  EXPECT_EQ(view[0].claim.value().id, first.claim.id);
  EXPECT_EQ(view[1].claim.value().id, second.claim.id);
}

TEST_F(Every, RepeatedJoinFindsItsOwnWrite) {
  const auto ticket = first.join(name).back().ticket;
  EXPECT_EQ(first.join(name).back().ticket, ticket);
  EXPECT_EQ(onlooker.read(name).size(), 1U);
}

TEST_F(Every, TokensRiseAcrossIdleSpells) {
  Token last;
  for (Client* client : {&first, &second, &second, &first, &first}) {
    const auto view = client->join(name);
    ASSERT_TRUE(granted(view));
    EXPECT_GT(view.back().ticket, last);
    last = view.back().ticket;
    EXPECT_TRUE(client->leave().intact);
    client->claim.id = client->claim.id.next();
  }
  EXPECT_TRUE(onlooker.read(name).empty());
}

TEST_F(Every, WaiterSleepsUntilTheHolderLeaves) {
  const auto held = first.join(name);
  const auto view = second.join(name);
  EXPECT_FALSE(second.await_grant(name, view, 100ms));
  first.leave();
  const auto after = second.await_grant(name, view, patience);
  ASSERT_TRUE(after && granted(*after));
  EXPECT_GT(after->back().ticket, held.back().ticket);
}

TEST_F(Every, ReleaseBeforeTheSleepIsNotMissed) {
  first.join(name);
  const auto view = second.join(name);
  first.leave();
  EXPECT_TRUE(granted(second.await_grant(name, view, patience).value_or(Queue{})));
}

TEST_F(Every, OneSessionHoldsSeveralNames) {
  const auto other = fresh_name();
  EXPECT_TRUE(granted(first.join(name)));
  EXPECT_TRUE(granted(first.join(other)));
  EXPECT_TRUE(first.call(&Backend::renew).intact);
  first.leave();
  EXPECT_TRUE(onlooker.read(name).empty());
  EXPECT_TRUE(onlooker.read(other).empty());
}

TEST_F(Every, FormerHolderCannotDisturbItsSuccessor) {
  first.join(name);
  const auto stale = onlooker.read(name).at(0);
  EXPECT_TRUE(onlooker.call(&Backend::remove, name, stale));
  ASSERT_TRUE(granted(second.join(name)));

  EXPECT_TRUE(notices_loss(first, name));
  EXPECT_FALSE(first.call(&Backend::write_record, name, "key", "text", Millis(1h)));
  first.leave();
  EXPECT_FALSE(onlooker.call(&Backend::remove, name, stale));
  EXPECT_FALSE(onlooker.call(&Backend::update, name, stale, *stale.claim));

  EXPECT_TRUE(granted(second.look(name)));
  EXPECT_TRUE(second.leave().intact);
}

TEST_F(Every, LeaveReportsAClaimThatHadGone) {
  first.join(name);
  onlooker.call(&Backend::remove, name, onlooker.read(name).at(0));
  EXPECT_FALSE(first.leave().intact);
}

TEST_F(Every, UpdateIsCompareAndSetAndReachesTheHolder) {
  first.join(name);
  const auto entry = onlooker.read(name).at(0);
  auto marked = *entry.claim;
  marked.mark = Mark{Mark::Kind::broken, "operator@there"};
  EXPECT_TRUE(onlooker.call(&Backend::update, name, entry, marked));
  auto rival = *entry.claim;
  rival.note = "written from a stale read";
  EXPECT_FALSE(second.call(&Backend::update, name, entry, rival));

  EXPECT_EQ(first.backend().await_change({posix::now() + patience}), name);
  const auto view = first.look(name);
  EXPECT_EQ(view.at(0).claim.value().mark, marked.mark);
  EXPECT_EQ(view.at(0).ticket, entry.ticket);
  EXPECT_TRUE(first.leave().intact);
}

TEST_F(Every, ReenteredPlaceOutlivesTheOuterClaim) {
  const auto ticket = first.join(name).back().ticket;
  const auto outer = onlooker.read(name).at(0);
  const auto waiting = onlooker.join(name);
  second.claim.depth = 1;
  ASSERT_TRUE(second.call(&Backend::reenter, name, outer, second.claim));
  EXPECT_EQ(count_holders(first.read(name)), 2U);

  first.leave();
  EXPECT_FALSE(onlooker.await_grant(name, waiting, 200ms));
  const auto queue = first.read(name);
  ASSERT_EQ(count_holders(queue), 1U);
  EXPECT_EQ(queue[0].ticket, ticket);
  EXPECT_EQ(queue[0].claim.value().id, second.claim.id);

  EXPECT_TRUE(second.call(&Backend::renew).intact);
  EXPECT_TRUE(second.leave().intact);
  EXPECT_TRUE(granted(onlooker.await_grant(name, waiting, patience).value_or(Queue{})));
}

TEST_F(Every, ReentryFailsOnceTheOuterClaimHasGone) {
  first.join(name);
  const auto outer = onlooker.read(name).at(0);
  first.leave();
  EXPECT_FALSE(second.call(&Backend::reenter, name, outer, second.claim));
  EXPECT_TRUE(onlooker.read(name).empty());
}

TEST_F(Every, DetachedClaimOutlivesItsSessionAndThenExpires) {
  first.claim.role = Role::lease;
  first.claim.ttl = 3s;
  const auto ticket = first.join(name).back().ticket;
  ASSERT_TRUE(first.call(&Backend::detach, name));
  first.leave();

  const auto entry = onlooker.read(name).at(0);
  EXPECT_EQ(entry.ticket, ticket);
  const auto extended = posix::now();
  EXPECT_TRUE(onlooker.call(&Backend::extend, name, entry));

  EXPECT_TRUE(granted(second.await_grant(name, second.join(name), patience).value_or(Queue{})));
  EXPECT_GE(posix::now() - extended, 2990ms);
  EXPECT_FALSE(onlooker.call(&Backend::extend, name, entry));
}

TEST_F(Every, RecordsOutlastClaimsAndDoNotBlock) {
  first.join(name);
  EXPECT_EQ(first.call(&Backend::read_record, name, "2027-01-01"), std::nullopt);
  EXPECT_TRUE(first.call(&Backend::write_record, name, "2027-01-01", "one two", Millis(1h)));
  EXPECT_TRUE(
      first.call(&Backend::write_record, name, "2027-01-02T03:00:00Z", "later", Millis(1h)));
  first.leave();

  EXPECT_EQ(second.call(&Backend::read_record, name, "2027-01-01"), "one two");
  EXPECT_EQ(second.call(&Backend::read_record, fresh_name(), "2027-01-01"), std::nullopt);
  EXPECT_EQ(second.store().read(name).last_record, "later");
  EXPECT_TRUE(granted(second.join(name)));
}

TEST_F(Every, ListFindsHeldLocksByPrefix) {
  const auto prefix = name.text() + "/";
  const std::set<std::string> held{prefix + "a", prefix + "a/b", prefix + "{*}", prefix + "é"};
  for (const auto& text : held) {
    first.join(Name(text));
  }
  first.join(name);
  second.join(Name(prefix + "released"));
  second.leave();

  std::set<std::string> listed;
  for (const auto& lock : list_locks(onlooker.store(), prefix)) {
    listed.insert(lock.name.text());
    EXPECT_EQ(lock.queue.at(0).claim.value().id, first.claim.id);
  }
  EXPECT_EQ(listed, held);
}

TEST_F(Queued, WaiterWakesWhenItsBlockerIsUpdated) {
  const Client holder(2);
  const Client waiter(2);
  holder.join(name);
  const auto ahead = waiter.join(name).at(0);
  const Blockers blockers{{ahead}, true};
  EXPECT_FALSE(waiter.backend().await_turn(name, blockers, {posix::now() + 100ms}));
  auto slotted = *ahead.claim;
  slotted.slot = 0;
  ASSERT_TRUE(onlooker.call(&Backend::update, name, ahead, slotted));
  const auto view = waiter.backend().await_turn(name, blockers, {posix::now() + patience});
  EXPECT_EQ(view.value().queue.at(0).claim.value().slot, 0);
}

TEST_F(Leased, LeaseCountsFromTheRequestAndMovesWithRenewals) {
  const auto before = posix::now();
  first.join(name);
  const auto lease = first.backend().lease().value();
  EXPECT_LE(lease.from, posix::now());
  EXPECT_GT(lease.from + lease.ttl, before + 10s);
  EXPECT_LE(lease.renew_at, posix::now() + lease.ttl / 2);

  const Client brief(1, 2s);
  brief.join(fresh_name());
  const auto start = brief.backend().lease().value();
  while (posix::now() < start.from + start.ttl + 500ms) {
    posix::sleep_until({brief.backend().lease()->renew_at});
    ASSERT_TRUE(brief.call(&Backend::renew).intact);
  }
  EXPECT_GT(brief.backend().lease()->from + start.ttl, posix::now());
}

TEST_F(Leased, ClaimThatIsNotRenewedLastsItsWholeLease) {
  const Client brief(1, 2s);
  brief.join(name);
  const auto lease = brief.backend().lease().value();
  const auto view = second.join(name);
  const auto early = to_millis(lease.from + lease.ttl - posix::now()) - 50ms;
  const auto granted_early = second.await_grant(name, view, early).has_value();
  EXPECT_TRUE(!granted_early || posix::now() >= lease.from + lease.ttl);
}

}  // namespace
}  // namespace dlock
