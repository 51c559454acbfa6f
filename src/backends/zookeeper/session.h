#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/zookeeper/lease_dates.h"
#include "backends/zookeeper/scan.h"
#include "backends/zookeeper/watch.h"
#include "core/backend.h"

namespace dlock::zookeeper {

/// The session half of the backend: this process's claims, the ephemeral nodes of one session.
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
  bool write_record(const Name& name, std::string_view key, std::string_view text, Millis keep,
                    Deadline deadline) override;

 protected:
  explicit Session(const BackendConfig& config) : layout_(config.url), connection_(config) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Connection& connection() { return connection_; }

 private:
  struct Own {
    ClaimId id;
    int limit;
    std::string key;      // Empty until its node is known.
    bool unsure = false;  // A node for it may have been made without our hearing of it.
    bool lost = false;

    // As of its last view.
    std::int32_t version = 0;
    Instant look_for_expired_at = never;  // Nothing announces a detached claim's expiry.
    bool seen_gone = false;
    std::optional<Watch> watch;
    std::vector<std::string> blockers;
    std::vector<Watch> blocker_watches;
  };

  /// Calls `action` with a Tree in this session. Empty if the session has ended.
  template <typename Action>
  auto in_session(Deadline deadline, Action action);

  Own& enrol(const Name& name, const Claim& claim, Deadline deadline);
  Own* find(const Name& name);
  View create(Tree& tree, const Name& name, Own& own, const Claim& claim);
  View view_of(Tree& tree, const Name& name, Own& own);
  static View remember(Own& own, Queue queue);
  void watch_blockers(const Name& name, Own& own, const Blockers& blockers);
  Reply commit(Tree& tree, const std::vector<Step>& steps);
  void check_claims(Tree& tree);
  void remove_claims(Tree& tree);
  [[nodiscard]] Standing standing() const;

  Layout layout_;
  Connection connection_;
  std::map<Name, Own> claims_;
  std::set<Name> detached_;    // So that detach() can be repeated.
  std::optional<int> number_;  // Connection::session_number(), from the first claim to leave().
  LeaseDates dates_;
  bool leaving_ = false;  // A removal was sent, and may have taken effect.
};

}  // namespace dlock::zookeeper
