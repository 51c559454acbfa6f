#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "backends/etcd/client.h"
#include "backends/etcd/layout.h"

// What is done to a claim, whether or not its place is shared.
//
// An anchor has a lease of its own, no shorter than that of any claim in its place, and whoever
// renews such a claim renews the anchor too. So it outlasts them all, in whichever order they die.
namespace dlock::etcd {

/// All that Seat::find() needs for each of `seats`.
std::vector<Op> reads_of(std::span<const Seat> seats);

/// Reads a claim's keys and deletes the claim; the last to leave a place deletes its anchor.
Op vacate(const Seat& seat);

/// Commits what `plan` makes of a claim's keys, provided that they are still as it saw them, and
/// plans again otherwise. `guess` saves a read. False if the claim has gone.
bool amend(Client& client, const Seat& seat, std::optional<Sighting> guess,
           const std::function<std::vector<Op>(const Sighting&)>& plan, Deadline deadline);

/// For a plan: makes the place a shared one whose anchor can outlast a lease of `ttl`.
std::vector<Op> anchor_for(Seconds ttl, Client& client, const Seat& seat, const Sighting& seen,
                           Deadline deadline);

struct Renewal {
  Instant sent;
  std::map<LeaseId, Seconds> granted;  // Zero for a lease that has gone.
  TxnReply read;                       // The seats' keys, at an instant after `sent`.
};

/// Restarts `leases`, and any others on which it finds `seats` to depend.
Renewal keep_alive(Client& client, std::span<const Seat> seats, std::set<LeaseId> leases,
                   Deadline deadline);

/// The leases on which `seats` depend.
std::set<LeaseId> leases_of(std::span<const Seat> seats, std::span<const KeyValue> keys);

}  // namespace dlock::etcd
