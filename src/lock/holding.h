#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/lease.h"
#include "lock/grant.h"
#include "lock/store.h"

namespace dlock {

/// Why a holder must let go.
struct Eviction {
  Name name;
  std::optional<Mark> mark;  // Someone asked, and the claim is still there. Otherwise it is gone.
};

/// What runs under a lock. Its interrupt fires when it needs the lock no longer.
class Dependent : public Interrupt {
 public:
  /// It must be gone by these times, unless it hears of later ones.
  virtual void extend(StopTimes times) = 0;

  /// May be called again, as when a claim that was marked then disappears.
  virtual void evict(const Eviction& eviction) = 0;
};

/// Granted locks, from the grant to the release: the heartbeat, and the watch for a loss.
class Holding {
 public:
  Holding(const Store& store, std::vector<Grant> grants, std::optional<Millis> grace);

  [[nodiscard]] const std::vector<Grant>& grants() const { return grants_; }
  [[nodiscard]] StopTimes stop_times() const { return stop_times_; }

  /// From TERM to KILL once the lock is gone, or no one renews it.
  [[nodiscard]] Millis grace_at_stake() const;

  /// Why the last renewal failed, if it did.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  /// Renews until `dependent` fires, whatever the store does. The watch starts after `delay`, so
  /// that a short job does not pay for it.
  void keep(Dependent& dependent, Millis delay);

  /// Stores `since` for claims that waited. It is only for display, so a failure is let pass.
  void record_grant_time(Deadline deadline);

  /// Throws Error if the claims may stay until they expire.
  Standing release();

 private:
  void plan();
  [[nodiscard]] Deadline attempt(Interrupt& interrupt) const;
  std::optional<Millis> pause_after(void (Holding::*step)(Dependent&), Dependent& dependent);
  void renew(Dependent& dependent);
  void watch(Dependent& dependent);
  void lose(Dependent& dependent, const std::optional<Name>& name);

  const Store& store_;
  std::vector<Grant> grants_;
  std::vector<Grant> redated_;  // Those for which the store still has the time of arrival.
  std::optional<Millis> grace_;
  std::optional<Lease> lease_;
  StopTimes stop_times_;
  Instant renew_at_ = never;
  Instant watch_from_ = never;
  bool lost_ = false;
  std::string trouble_;
};

}  // namespace dlock
