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

/// This process's claims: the ephemeral nodes of one ZooKeeper session. The calls are Backend's.
class Session {
 public:
  Session(Connection& connection, const Layout& layout)
      : connection_(connection), layout_(layout) {}

  View join(const Name& name, const Claim& claim, Deadline deadline);
  bool reenter(const Name& name, const Entry& outer, const Claim& claim, Deadline deadline);
  View look(const Name& name, Deadline deadline);
  std::optional<View> await_turn(const Name& name, const Blockers& blockers, Deadline deadline);
  std::optional<Name> await_change(Deadline deadline);
  Standing renew(Deadline deadline);
  [[nodiscard]] std::optional<Lease> lease() const;
  Standing leave(Deadline deadline);
  bool detach(const Name& name, Deadline deadline);
  bool write_record(const Name& name, std::string_view key, const StoredRecord& record,
                    Deadline deadline);

 private:
  struct Own {
    ClaimId id;
    Mode mode;
    std::string key;      // Empty until its node is known.
    bool unsure = false;  // A node for it may have been made without our hearing of it.
    bool lost = false;

    // As of its last view.
    std::int32_t version = 0;
    Instant next_expiry = never;  // Of a detached claim ahead, which nothing announces.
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

  Connection& connection_;
  const Layout& layout_;
  std::map<Name, Own> claims_;
  std::set<Name> detached_;    // So that detach() can be repeated.
  std::optional<int> number_;  // Connection::session_number(), from the first claim to leave().
  LeaseDates dates_;
  bool leaving_ = false;  // A removal was sent, and may have taken effect.
};

}  // namespace dlock::zookeeper
