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

  /// While it waits for later names, it notices if this one is lost or broken.
  void look_after(const Name& name) { earlier_.push_back(name); }

  /// False if one of those has gone. Throws a `lost` Error if one has been broken.
  bool earlier_names_stand();

  /// Leaves every queue.
  void start_over();

 private:
  template <typename Call>
  auto ask(Call call) {
    return store_.ask(patience(), call);
  }

  View look(const Name& name);
  [[nodiscard]] Deadline patience() const;
  [[nodiscard]] Instant next_renewal() const;
  [[nodiscard]] bool out_of_time() const;
  View join(const Name& name, const Claim& claim);
  View sleep(const Name& name, View view);
  std::optional<View> await_turn(const Name& name, const Blockers& blockers, Instant wake);
  bool take_slot(const Name& name, Queue& queue);

  const Store& store_;
  const Request& request_;
  WaitObserver& observer_;
  Interrupt& interrupt_;
  Instant give_up_;
  Instant recheck_at_ = never;  // Of the earlier names, and of whether the lock is still wanted.
  std::vector<Name> earlier_;
  int waits_ = 0;
};

}  // namespace dlock
