#pragma once

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "core/held.h"
#include "lock/grant.h"
#include "lock/store.h"

namespace dlock {

struct Request {
  static constexpr std::size_t max_names = 32;

  std::vector<Name> names;  // As typed.
  Claim claim;
  std::optional<Millis> wait;   // Empty for no limit.
  std::optional<Millis> grace;  // As for stop_times().
  std::vector<HeldLock> held;

  /// If set, a waiter asks it every second, and gives up as busy once it says no.
  std::function<bool()> still_wanted;
};

struct Busy {
  Name name;
  Queue ahead;
};

/// Hears how a wait is going.
class WaitObserver {
 public:
  virtual ~WaitObserver() = default;

  virtual void waiting(const Name& name, std::span<const Entry> ahead) = 0;

  /// When waiting() should be called with fresh news, even if the waiter has no reason to wake.
  [[nodiscard]] virtual Instant next_update() const = 0;

  /// The store has just restarted and grants nothing for this long.
  virtual void store_closed(Millis remaining) = 0;
};

/// Takes every lock of `request`, or none. The grants are in the order of its names, and their
/// lease has time left to start a job. Leaves no claim behind when it throws.
std::variant<std::vector<Grant>, Busy> acquire(const Store& store, const Request& request,
                                               WaitObserver& observer, Interrupt& interrupt);

}  // namespace dlock
