#pragma once

#include <variant>

#include "lock/acquire.h"

namespace dlock {

/// The session's claims are gone, or may be: start again.
struct Lapsed {};

using Turn = std::variant<Grant, Busy, Lapsed>;

/// Takes locks one at a time by standing in their queues, and keeps the session alive meanwhile.
class Waiter {
 public:
  Waiter(const Store& store, const Request& request, WaitObserver& observer, Interrupt& interrupt);

  Turn take(const Name& name, const Claim& claim);

  /// How often it has gone to sleep behind another claim.
  [[nodiscard]] int waits() const { return waits_; }

  /// Renews the lease if that is due. False if the session has lost a claim.
  bool keep_alive();

  View look(const Name& name);

  /// Asks as patiently as the wait so far calls for.
  template <typename Call>
  auto ask(Call call) {
    return store_.ask(patience(), call);
  }

 private:
  [[nodiscard]] Deadline patience() const;
  [[nodiscard]] Instant next_renewal() const;
  [[nodiscard]] bool out_of_time() const;
  View join(const Name& name, const Claim& claim);
  View sleep(const Name& name, View view);
  std::optional<View> await_turn(const Name& name, const Blockers& blockers, Instant wake);
  void refresh_observer(const Name& name, const Entry& own);
  bool take_slot(const Name& name, Queue& queue);

  const Store& store_;
  const Request& request_;
  WaitObserver& observer_;
  Interrupt& interrupt_;
  Instant give_up_;
  int waits_ = 0;
};

}  // namespace dlock
