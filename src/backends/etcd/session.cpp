#include "backends/etcd/session.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "backends/etcd/places.h"
#include "core/error.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::etcd {
namespace {

// Only a renewal shows that the member which serves the watches has fallen silent.
constexpr Millis longest_renewal_interval = 10s;

// Revoking costs the caller a commit, so an emptied lease up to this length is left to run out.
constexpr Millis longest_abandoned_lease = 1min;

// A commit holds up every other, so it reads no more of a queue than this.
constexpr std::int64_t most_keys_in_join = 32;

Lease lease_from(Instant sent, Millis granted) {
  return {sent, granted, sent + std::min(granted / 3, longest_renewal_interval)};
}

bool still_blocks(const Blockers& blockers, const Queue& queue) {
  return std::ranges::all_of(blockers.entries, [&](const Entry& blocker) {
    const auto now = std::ranges::find(queue, blocker.key, &Entry::key);
    return now != queue.end() && now->ticket == blocker.ticket &&
           (!blockers.or_updated || now->version == blocker.version);
  });
}

/// For the reads within a wait, whose deadline is routine and no failure.
template <typename Wait>
auto empty_at(Deadline deadline, Wait wait) -> decltype(wait()) {
  try {
    return wait();
  } catch (const NoAnswer&) {
    if (!posix::passed(deadline)) {
      throw;
    }
    return std::nullopt;
  }
}

}  // namespace

void Session::Own::see(const TxnReply& reply) {
  seen = seat.find(reply.keys);
  seen_at = reply.header.revision;
  confirmed = confirmed || seen.has_value();
}

View Session::Own::view_from(const TxnReply& reply) {
  see(reply);
  return seen ? view_of(seat.lock, reply.keys, *seen) : View{};
}

bool Session::Own::is_as_seen(const TxnReply& reply) const {
  const auto now = seat.find(reply.keys);
  return now && seen ? now->claim.modified == seen->claim.modified : !now && !seen;
}

View Session::join(const Name& name, const Claim& claim, Deadline deadline) {
  State& state = start(deadline);
  const auto seat = Seat::at_end(layout_.lock(name), claim.id, state.granted_at);
  Own& own = state.claims.try_emplace(name, Own{seat, claim.ttl}).first->second;
  if (own.seat.ticket != Token{}) {
    return look(name, deadline);
  }
  const auto key = seat.place_key();
  // The claim's own key is read last, since the limit may cut it off.
  Txn txn{.when = {is_empty({key})},
          .then = {put(key, claim.encode(), state.id)},
          .otherwise = {get(KeyRange::starting_with(seat.lock), {.count = most_keys_in_join}),
                        get({key})}};
  txn.then.insert(txn.then.end(), txn.otherwise.begin(), txn.otherwise.end());
  auto outcome = client_.try_commit(txn, deadline);
  if (!outcome) {
    return {};
  }
  if (outcome->keys.empty() || outcome->keys.back().key != key) {
    throw NoAnswer("etcd does not show the claim that it has just stored");
  }
  own.seat.ticket = Token{outcome->keys.back().created};
  own.confirmed = true;
  outcome->keys.pop_back();
  return outcome->more ? look(name, deadline) : own.view_from(*outcome);
}

bool Session::reenter(const Name& name, const Entry& outer, const Claim& claim, Deadline deadline) {
  State& state = start(deadline);
  const auto outer_seat = Seat::of(layout_.lock(name), outer.key, outer.ticket.value);
  auto seat = outer_seat;
  seat.id = claim.id.text();
  const auto [entry, first_try] = state.claims.try_emplace(name, Own{seat, claim.ttl});
  Own& own = entry->second;
  const auto plan = [&](const Sighting& seen) {
    const auto ttl = std::chrono::ceil<Seconds>(state.lease.ttl);
    auto writes = anchor_for(ttl, client_, outer_seat, seen, deadline);
    writes.push_back(nested({.when = {is_empty({seat.shared_key()})},
                             .then = {put(seat.shared_key(), claim.encode(), state.id)}}));
    return writes;
  };
  if (!first_try) {
    // The last try may have taken effect, and the outer claim or our lease may have gone since.
    own.see(renew_leases(deadline));
  }
  if (!own.confirmed && state.standing.intact) {
    amend(client_, outer_seat, std::nullopt, plan, deadline);
    // lease() holds for the place only once the anchor has been renewed too.
    own.see(renew_leases(deadline));
  }
  if (!own.confirmed) {
    state.claims.erase(name);
    return false;
  }
  return own.seen.has_value();
}

View Session::look(const Name& name, Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr) {
    return {};
  }
  return own->view_from(client_.read(own->seat.view_reads(Witness::quorum), deadline));
}

std::optional<View> Session::await_turn(const Name& name, const Blockers& blockers,
                                        Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr || !own->seen) {
    return View{};
  }
  std::set keys{own->seen->claim.key};
  for (const auto& blocker : blockers.entries) {
    keys.insert(blocker.key);
  }
  return empty_at(deadline, [&]() -> std::optional<View> {
    while (watcher_.wait(keys, own->seen_at, deadline)) {
      if (auto view = look_if_changed(*own, blockers, deadline)) {
        return view;
      }
    }
    return std::nullopt;
  });
}

/// A member that has told of a change has the queue as it then was, which spares the hand-off a
/// wait for the quorum. Its revision shows whether the read has caught up with the watch.
TxnReply Session::read_after_wake_up(const Own& own, const Blockers& blockers, Deadline deadline) {
  const auto read = [&](Witness witness) {
    // A new watch on a busy store always finds a gap, which must not cost a read of a long queue.
    Txn txn{.when = {is_unchanged(own.seen->claim.key, own.seen->claim.modified)},
            .otherwise = own.seat.view_reads(witness)};
    for (const auto& blocker : blockers.entries) {
      txn.when.push_back(is_unchanged(blocker.key, blocker.version));
    }
    if (txn.when.size() > most_txn_parts) {
      // This never holds, since the store has had no such revision.
      txn.when = {is_unchanged(own.seen->claim.key, std::numeric_limits<Revision>::max())};
    }
    return TxnReply::decode(client_.ask(read_request(txn), deadline));
  };
  if (const auto heard_of = watcher_.heard_of()) {
    if (auto reply = read(Witness::member); reply.header.revision >= *heard_of) {
      return reply;
    }
  }
  return read(Witness::quorum);
}

std::optional<View> Session::look_if_changed(Own& own, const Blockers& blockers,
                                             Deadline deadline) {
  const auto version = own.seen->claim.modified;
  const auto reply = read_after_wake_up(own, blockers, deadline);
  if (reply.succeeded) {
    own.seen_at = reply.header.revision;
    return std::nullopt;
  }
  auto view = own.view_from(reply);
  const bool same =
      own.seen && own.seen->claim.modified == version && still_blocks(blockers, view.queue);
  return same ? std::nullopt : std::optional(std::move(view));
}

std::optional<Name> Session::await_change(Deadline deadline) {
  return empty_at(deadline, [&] { return find_change(deadline); });
}

std::optional<Name> Session::find_change(Deadline deadline) {
  std::set<std::string> keys;
  auto seen_at = std::numeric_limits<Revision>::max();
  if (state_) {
    for (const auto& [name, own] : state_->claims) {
      if (own.seen) {
        keys.insert({own.seen->place.key, own.seen->claim.key});
        seen_at = std::min(seen_at, own.seen_at);
      }
    }
  }
  if (keys.empty()) {
    posix::sleep_until(deadline);
    return std::nullopt;
  }
  while (watcher_.wait(keys, seen_at, deadline)) {
    const auto reply = client_.read(reads_of(seats()), deadline);
    for (auto& [name, own] : state_->claims) {
      if (!own.is_as_seen(reply)) {
        return name;
      }
      own.see(reply);
    }
    seen_at = reply.header.revision;
  }
  return std::nullopt;
}

Standing Session::renew(Deadline deadline) {
  if (!state_ || state_->claims.empty()) {
    return leave(deadline);
  }
  renew_leases(deadline);
  return state_->standing;
}

TxnReply Session::renew_leases(Deadline deadline) {
  const auto all = seats();
  auto leases = state_->renewed_too;
  leases.insert(state_->id);
  auto renewal = keep_alive(client_, all, std::move(leases), deadline);
  state_->renewed_too = leases_of(all, renewal.read.keys);
  note_losses(renewal.read);
  if (const auto granted = renewal.granted[state_->id]; granted > 0s) {
    state_->lease = lease_from(renewal.sent, granted);
  } else {
    state_->standing.intact = false;
  }
  return std::move(renewal.read);
}

std::optional<Lease> Session::lease() const {
  return state_ ? std::optional(state_->lease) : std::nullopt;
}

Standing Session::leave(Deadline deadline) {
  if (!state_) {
    return {};
  }
  state_->strays_at_leave = state_->strays_at_leave.value_or(strays());
  // Revoking the lease would remove the claims too, but not tell whether they were still there.
  Txn txn;
  for (const auto& seat : seats()) {
    if (seat.ticket != Token{}) {
      txn.then.push_back(vacate(seat));
    }
  }
  if (!txn.then.empty()) {
    const auto outcome = client_.commit(txn, deadline);
    if (strays() == state_->strays_at_leave) {
      note_losses(outcome);
    }
    std::erase_if(state_->claims, [](auto& claim) { return claim.second.seat.ticket != Token{}; });
  }
  // Revoking is what catches a claim whose join was never confirmed, or is still under way.
  const bool in_doubt = !state_->claims.empty() || strays() != state_->strays_at_start;
  if (in_doubt || state_->lease.ttl > longest_abandoned_lease) {
    client_.ask(revoke_request(state_->id), deadline);
  }
  return std::exchange(state_, std::nullopt)->standing;
}

bool Session::detach(const Name& name, Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr) {
    return detached_.contains(name);
  }
  const auto granted = client_.grant(own->ttl, deadline);
  bool shared = false;
  const auto plan = [&](const Sighting& seen) {
    shared = seen.shared();
    auto writes =
        shared ? anchor_for(granted.left, client_, own->seat, seen, deadline) : std::vector<Op>();
    writes.push_back(put(seen.claim.key, seen.claim.value, granted.lease));
    return writes;
  };
  if (!amend(client_, own->seat, own->seen, plan, deadline)) {
    return false;
  }
  if (shared) {
    keep_alive(client_, {&own->seat, 1}, {granted.lease}, deadline);
  }
  state_->claims.erase(name);
  detached_.insert(name);
  return true;
}

bool Session::write_while_held(const Name& name, const std::vector<Op>& writes, Deadline deadline) {
  const Own* own = find(name);
  const auto plan = [&](const Sighting&) { return writes; };
  return own != nullptr && amend(client_, own->seat, own->seen, plan, deadline);
}

Session::State& Session::start(Deadline deadline) {
  if (state_ && state_->strays_at_leave) {
    leave(deadline);
  }
  if (!state_) {
    const auto sent = posix::now();
    const auto granted = client_.grant(asked_ttl_, deadline);
    state_ =
        State{granted.lease, granted.header.revision, lease_from(sent, granted.left), strays()};
    detached_.clear();
  }
  return *state_;
}

Session::Own* Session::find(const Name& name) {
  if (!state_) {
    return nullptr;
  }
  const auto found = state_->claims.find(name);
  return found == state_->claims.end() ? nullptr : &found->second;
}

std::vector<Seat> Session::seats() const {
  std::vector<Seat> seats;
  for (const auto& claim : state_->claims) {
    seats.push_back(claim.second.seat);
  }
  return seats;
}

void Session::note_losses(const TxnReply& reply) {
  for (const auto& [name, own] : state_->claims) {
    if (own.confirmed && !state_->standing.lost && !own.seat.find(reply.keys)) {
      state_->standing = {.intact = false, .lost = name};
    }
  }
}

}  // namespace dlock::etcd
