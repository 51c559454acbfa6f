#pragma once

#include <optional>

#include "core/time.h"

namespace dlock {

/// How long the store is sure to keep a session's claims.
struct Lease {
  /// No later than the start of the server's timer: when the confirmed request was *sent*.
  Instant from;
  Millis ttl;        // What the server granted.
  Instant renew_at;  // When the backend wants the next renewal.

  [[nodiscard]] Instant end() const { return from + ttl; }
};

/// When to stop a job so that it is dead before its lease can run out.
struct StopTimes {
  Instant term = never;
  Instant kill = never;
};

/// From TERM to KILL when the lease is at stake: what was asked, up to half the TTL, or a sixth.
Millis grace_at_stake(Millis ttl, std::optional<Millis> asked);

/// `confirmed` is when the lease became known. At least half of the time that it had left then
/// stays free for renewals, whatever the grace.
StopTimes stop_times(const Lease& lease, Instant confirmed, std::optional<Millis> asked_grace);

}  // namespace dlock
