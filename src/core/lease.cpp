#include "core/lease.h"

#include <algorithm>

namespace dlock {

Millis grace_at_stake(Millis ttl, std::optional<Millis> asked) {
  return asked ? std::min(*asked, ttl / 2) : ttl / 6;
}

StopTimes stop_times(const Lease& lease, Instant confirmed, std::optional<Millis> asked_grace) {
  // Clock drift, and time for KILL to reach a large tree.
  const Millis margin = lease.ttl / 20 + 100ms;
  const Instant kill = lease.end() - margin;
  const Millis half_left = std::max(to_millis(kill - confirmed) / 2, 0ms);
  return {kill - std::min(grace_at_stake(lease.ttl, asked_grace), half_left), kill};
}

}  // namespace dlock
