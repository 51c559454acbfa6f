#include "backends/etcd/places.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "posix/clock.h"

namespace dlock::etcd {
namespace {

// An anchor's lease starts a moment before the anchor is written, and meanwhile another claim of
// the place may be renewed in ignorance of it.
constexpr Seconds anchor_slack = 2s;

// One round finds the leases, one renews them, and an election may spoil one.
constexpr int renewal_rounds = 3;

void append(std::vector<Op>& ops, const std::vector<Op>& more) {
  ops.insert(ops.end(), more.begin(), more.end());
}

}  // namespace

std::vector<Op> reads_of(std::span<const Seat> seats) {
  std::vector<Op> reads;
  for (const auto& seat : seats) {
    append(reads, seat.reads());
  }
  return reads;
}

Op vacate(const Seat& seat) {
  const auto place = seat.place_key();
  const auto own = seat.shared_key();
  const auto sharers = seat.sharers();
  Txn txn{.when = {was_created_at(place, seat.ticket.value), is_empty({sharers.first, own}),
                   is_empty({own + '\0', sharers.end})},
          .otherwise = seat.reads()};
  if (seat.id != seat.first) {
    // After a re-entry that never took effect, the place's key is still the outer claim.
    txn.when.push_back(has_value(place, anchor_value));
  }
  txn.otherwise.push_back(erase(own));
  txn.then = txn.otherwise;
  txn.then.push_back(erase(place));
  return nested(txn);
}

bool amend(Client& client, const Seat& seat, std::optional<Sighting> guess,
           const std::function<std::vector<Op>(const Sighting&)>& plan, Deadline deadline) {
  auto seen = guess ? std::move(guess) : seat.find(client.read(seat.reads(), deadline).keys);
  while (seen) {
    const auto outcome =
        client.commit({.when = {is_unchanged(seen->place.key, seen->place.modified),
                                is_unchanged(seen->claim.key, seen->claim.modified)},
                       .then = plan(*seen),
                       .otherwise = seat.reads()},
                      deadline);
    if (outcome.succeeded) {
      return true;
    }
    seen = seat.find(outcome.keys);
  }
  return false;
}

std::vector<Op> anchor_for(Seconds ttl, Client& client, const Seat& seat, const Sighting& seen,
                           Deadline deadline) {
  const auto present =
      LeaseReply::decode(client.ask(time_to_live_request(seen.place.lease), deadline)).granted;
  if (present == 0s && seen.place.lease != LeaseId::none) {
    throw NoAnswer("etcd does not know the lease of the outer claim");
  }
  if (seen.shared() && present >= ttl) {
    return {};
  }
  const auto lease = client.grant(std::max(present, ttl) + anchor_slack, deadline).lease;
  std::vector ops{put(seen.place.key, anchor_value, lease)};
  if (!seen.shared()) {
    ops.push_back(put(seat.shared_key(), seen.claim.value, seen.claim.lease));
  }
  return ops;
}

// A leader that has been cut off or frozen still acknowledges keep-alives, while its successor's
// timers run on. So a read goes with them, which needs a quorum. If that is served in the same
// term, the keep-alives reached the true leader, and any later one starts its timers afresh.
Renewal keep_alive(Client& client, std::span<const Seat> seats, std::set<LeaseId> leases,
                   Deadline deadline) {
  for (int round = 0; round < renewal_rounds; ++round) {
    std::vector requests{read_request({.then = reads_of(seats)})};
    for (const auto lease : leases) {
      requests.push_back(keep_alive_request(lease));
    }
    Renewal renewal{.sent = posix::now()};
    const auto replies = client.ask(requests, deadline);
    renewal.read = TxnReply::decode(replies.front().body);
    bool one_term = true;
    for (const auto& reply : std::span(replies).subspan(1)) {
      const auto kept = LeaseReply::decode(reply.body);
      one_term = one_term && kept.header.term == renewal.read.header.term;
      renewal.granted[kept.lease] = kept.left;
    }
    // Only the read is believed about a loss: a new leader may not know of a lease yet.
    auto needed = leases_of(seats, renewal.read.keys);
    if (one_term &&
        std::ranges::all_of(needed, [&](auto id) { return renewal.granted[id] > 0s; })) {
      return renewal;
    }
    leases.merge(needed);
  }
  throw NoAnswer("etcd's leader has not confirmed the renewal");
}

std::set<LeaseId> leases_of(std::span<const Seat> seats, std::span<const KeyValue> keys) {
  std::set<LeaseId> leases;
  for (const auto& seat : seats) {
    if (const auto seen = seat.find(keys)) {
      leases.insert({seen->place.lease, seen->claim.lease});
    }
  }
  leases.erase(LeaseId::none);
  return leases;
}

}  // namespace dlock::etcd
