#pragma once

#include <string>

#include "lock/store.h"

namespace dlock {

/// The period that a `--once-per` run belongs to: the one in which this object was made.
class OncePer {
 public:
  /// Throws a usage Error unless `length` is whole seconds and divides a day.
  OncePer(Name name, Millis length);

  [[nodiscard]] const std::string& period() const { return period_; }
  [[nodiscard]] bool is_current() const;

  /// Means something only while the lock is held.
  [[nodiscard]] bool is_done(const Store& store, Interrupt& interrupt) const;

  /// False if the lock has been lost, in which case nothing is written.
  [[nodiscard]] bool record(const Store& store, Deadline give_up) const;

 private:
  [[nodiscard]] std::string period_now() const;

  Name name_;
  std::chrono::seconds length_;
  std::string period_;
};

}  // namespace dlock
