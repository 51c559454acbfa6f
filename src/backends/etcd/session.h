#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "backends/etcd/client.h"
#include "backends/etcd/layout.h"
#include "backends/etcd/watcher.h"
#include "core/backend.h"

namespace dlock::etcd {

/// This process's claims, on one lease. Backend states the contracts.
class Session {
 public:
  Session(Client& client, const Layout& layout, Millis ttl)
      : client_(client), layout_(layout), watcher_(client), asked_ttl_(ttl) {}

  View join(const Name& name, const Claim& claim, Deadline deadline);
  bool reenter(const Name& name, const Entry& outer, const Claim& claim, Deadline deadline);
  View look(const Name& name, Deadline deadline);
  std::optional<View> await_turn(const Name& name, const Blockers& blockers, Deadline deadline);
  std::optional<Name> await_change(Deadline deadline);
  Standing renew(Deadline deadline);
  [[nodiscard]] std::optional<Lease> lease() const;
  Standing leave(Deadline deadline);
  bool detach(const Name& name, Deadline deadline);

  /// Commits `writes` only while the claim on `name` is in the store; false otherwise.
  bool write_while_held(const Name& name, const std::vector<Op>& writes, Deadline deadline);

 private:
  struct Own {
    Seat seat;
    Millis ttl;                    // For detach().
    bool confirmed = false;        // It is known to have been stored.
    std::optional<Sighting> seen;  // In its last view.
    Revision seen_at = 0;

    void see(const TxnReply& reply);
    View view_from(const TxnReply& reply);
    [[nodiscard]] bool is_as_seen(const TxnReply& reply) const;
  };

  struct State {
    LeaseId id;
    Revision granted_at;
    Lease lease;
    std::size_t strays_at_start;                 // Members::stray_writes() then.
    std::optional<std::size_t> strays_at_leave;  // The same at the first leave().
    std::map<Name, Own> claims;
    std::set<LeaseId> renewed_too;  // The leases of anchors.
    Standing standing;
  };

  State& start(Deadline deadline);
  [[nodiscard]] Own* find(const Name& name);
  [[nodiscard]] std::vector<Seat> seats() const;
  [[nodiscard]] std::size_t strays() const { return client_.members().stray_writes(); }
  void note_losses(const TxnReply& reply);
  TxnReply renew_leases(Deadline deadline);
  std::optional<View> look_if_changed(Own& own, const Blockers& blockers, Deadline deadline);
  std::optional<Name> find_change(Deadline deadline);

  Client& client_;
  const Layout& layout_;
  Watcher watcher_;
  Millis asked_ttl_;
  std::optional<State> state_;
  std::set<Name> detached_;
};

}  // namespace dlock::etcd
