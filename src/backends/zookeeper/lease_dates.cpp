#include "backends/zookeeper/lease_dates.h"

#include <algorithm>

namespace dlock::zookeeper {

void LeaseDates::confirm(Instant sent, Instant confirmed, const Link& link) {
  // With two renewals to each lag, the lease starts a quarter of a timeout before the last.
  const Millis interval = link.timeout / 8;
  const Millis lag = 2 * interval;

  Instant from = std::max(link.dialled, lease_ ? lease_->from : Instant{});
  if (link.standalone) {
    from = sent;
  } else {
    for (; !unreported_.empty() && unreported_.front().confirmed + lag <= sent;
         unreported_.pop_front()) {
      from = std::max(from, unreported_.front().sent);
    }
    unreported_.push_back({sent, confirmed});
  }
  lease_ = Lease{from, link.timeout, confirmed + interval};
}

}  // namespace dlock::zookeeper
