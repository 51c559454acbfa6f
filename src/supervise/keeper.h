#pragma once

#include <array>
#include <optional>

#include "lock/holding.h"
#include "posix/clock.h"
#include "supervise/signals.h"

namespace dlock {

/// The process that `acquire` leaves behind to renew its lock.
///
/// Making one forks, and returns in the child. The parent stands in for it: it passes signals on,
/// and exits as the child does, or with 0 on detach(). Until then the keeper fires when the wait
/// should end; after that, when it should release.
class Keeper final : public Dependent {
 public:
  /// Throws a usage Error if there is no process `watched`.
  explicit Keeper(std::optional<pid_t> watched);

  /// The signal that ended the wait, unless the end of a process did.
  [[nodiscard]] std::optional<int> ended_by() const { return ended_by_; }

  /// Lets go of the caller's session, directory and descriptors, and lets the parent exit.
  void detach(StopTimes times, Millis grace, std::optional<Millis> max_time);

  void extend(StopTimes times) override;
  void evict(const Eviction& eviction) override;
  [[nodiscard]] std::span<const int> descriptors() const override { return descriptors_; }
  void attend() override;
  [[nodiscard]] bool fired() const override { return over_; }

 private:
  void give_notice();
  [[nodiscard]] Instant notice_at() const;
  void set_timer() const;

  Signals signals_;
  posix::Fd watched_;
  posix::Fd parent_;
  posix::Timer timer_;
  std::array<int, 4> descriptors_{};
  StopTimes times_;
  Millis grace_{};
  Instant max_time_at_ = never;
  std::optional<Instant> leave_at_;  // Once the watched process has had its TERM.
  std::optional<int> ended_by_;
  bool over_ = false;
};

}  // namespace dlock
