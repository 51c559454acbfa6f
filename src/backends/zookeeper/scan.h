#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/zookeeper/tree.h"
#include "core/queue.h"

namespace dlock::zookeeper {

/// Reads one lock's queue, and removes the detached claims in it that have expired.
///
/// Only the listing of keys is atomic. A node that has gone by the time it is read may have left
/// another in its place, so the keys are then listed again.
class Scan {
 public:
  /// Asks for the keys. Send a write or a sync just before, or they may be stale.
  Scan(Tree& tree, Name name);

  /// The keys that a claim has, in queue order.
  std::vector<std::string> keys_of(const ClaimId& id);

  /// Narrows the result to a View of the claim at `key`. Its node is read along with the keys,
  /// unless it is given.
  void focus(const std::string& key, int limit, std::optional<Reply> node = std::nullopt);

  /// Completes any number of scans in the round trips that one needs.
  static void finish(std::span<Scan> scans);

  /// Finishes, if that is still to do.
  Queue queue();

 private:
  struct Child {
    Sequence sequence;
    std::string key;
  };

  struct Node {
    NodeStat stat;
    std::optional<StoredClaim> stored;
    std::optional<ServerTime> expiry;  // If it is detached.
  };

  void ask_for_keys();
  void take_keys();
  void ask_for_nodes();
  void take_nodes();
  void take_node(const std::string& key, const Reply& reply);
  void remove_expired();
  [[nodiscard]] std::vector<std::string> unread_keys() const;
  [[nodiscard]] const Child* nearest_obstacle() const;
  [[nodiscard]] bool is_known_to_share(const Child& child) const;
  [[nodiscard]] int front_places(const Child* obstacle) const;
  [[nodiscard]] int limit_of(const Child& child) const;
  [[nodiscard]] Entry entry_for(const Child& child) const;

  Tree& tree_;
  Name name_;
  std::optional<Child> focus_;
  int limit_ = Claim::no_limit;  // The focus's.

  Request listing_;
  int listings_ = 0;
  std::optional<Sequence> horizon_;
  std::vector<Child> children_;
  std::map<std::string, Request> reading_;
  std::map<std::string, Node> nodes_;
  bool complete_ = false;
};

/// The queues of `names`, in that order, read side by side.
std::vector<Queue> scan_all(Tree& tree, std::span<const Name> names);

}  // namespace dlock::zookeeper
