#pragma once

#include <deque>
#include <optional>

#include "core/lease.h"

namespace dlock::zookeeper {

/// What is known of a session's present connection.
struct Link {
  Instant dialled;   // The handshake, which the leader hears of at once, came no earlier.
  Millis timeout{};  // Of the session, as granted.
  bool standalone = false;
};

/// Works out from when the leader is sure to count a session's timeout.
///
/// A follower reports its clients' activity only when the leader asks, every half tick, which is
/// up to a quarter of a timeout later. So a request counts once a write that was sent that long
/// after it has been committed.
class LeaseDates {
 public:
  /// A write that was `sent` is known at `confirmed` to have reached a quorum.
  void confirm(Instant sent, Instant confirmed, const Link& link);

  [[nodiscard]] const std::optional<Lease>& lease() const { return lease_; }

 private:
  struct Write {
    Instant sent;
    Instant confirmed;
  };

  std::deque<Write> unreported_;
  std::optional<Lease> lease_;
};

}  // namespace dlock::zookeeper
