// Stands in for core/lease.cpp, and lets a job run on for a whole TTL after its lease.

#include "core/lease.h"

namespace dlock {

Millis grace_at_stake(Millis ttl, std::optional<Millis> /*asked*/) {
  return ttl / 6;
}

StopTimes stop_times(const Lease& lease, Instant /*confirmed*/,
                     std::optional<Millis> /*asked_grace*/) {
  return {lease.from + 2 * lease.ttl, lease.from + 2 * lease.ttl};
}

}  // namespace dlock
