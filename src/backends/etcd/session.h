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

/// The session half of the backend: this process's claims, on one lease.
class Session : public Backend {
 public:
  View join(const Name& name, const Claim& claim, Deadline deadline) override;
  bool reenter(const Name& name, const Entry& outer, const Claim& claim,
               Deadline deadline) override;
  View look(const Name& name, Deadline deadline) override;
  std::optional<View> await_turn(const Name& name, const Blockers& blockers,
                                 Deadline deadline) override;
  std::optional<Name> await_change(Deadline deadline) override;
  Standing renew(Deadline deadline) override;
  [[nodiscard]] std::optional<Lease> lease() const override;
  Standing leave(Deadline deadline) override;
  bool detach(const Name& name, Deadline deadline) override;

 protected:
  explicit Session(const BackendConfig& config)
      : layout_(config.url.path_prefix()),
        client_(config),
        watcher_(client_),
        asked_ttl_(config.ttl) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Client& client() { return client_; }
  [[nodiscard]] Millis asked_ttl() const { return asked_ttl_; }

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
  [[nodiscard]] std::size_t strays() { return client_.members().stray_writes(); }
  void note_losses(const TxnReply& reply);
  TxnReply renew_leases(Deadline deadline);
  TxnReply read_after_wake_up(const Own& own, const Blockers& blockers, Deadline deadline);
  std::optional<View> look_if_changed(Own& own, const Blockers& blockers, Deadline deadline);
  std::optional<Name> find_change(Deadline deadline);

  Layout layout_;
  Client client_;
  Watcher watcher_;
  Millis asked_ttl_;
  std::optional<State> state_;
  std::set<Name> detached_;
};

}  // namespace dlock::etcd
