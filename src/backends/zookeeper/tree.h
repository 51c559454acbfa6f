#pragma once

#include <optional>
#include <vector>

#include "backends/zookeeper/connection.h"
#include "backends/zookeeper/layout.h"

namespace dlock::zookeeper {

/// dlock's part of a store, for the length of one call on a connection that is ready.
class Tree {
 public:
  Tree(Connection& connection, const Layout& layout, Deadline deadline)
      : connection_(connection), layout_(layout), deadline_(deadline) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Deadline deadline() const { return deadline_; }

  /// Sends without waiting, so that a batch of requests takes one round trip.
  Handle& send() { return connection_.handle(); }

  Reply await(const Request& request) { return connection_.await(request, deadline_); }

  /// Of all the locks that have a node, with or without claims, in no order.
  std::vector<Name> lock_names();

  /// Creates the root and its ancestors, where they are missing.
  void make_root();

  /// Reads the server's clock, which only a write can do. All later calls
  /// give the same time, so it never makes something seem expired that is not.
  ServerTime now();

 private:
  Connection& connection_;
  const Layout& layout_;
  Deadline deadline_;
  std::optional<ServerTime> now_;
};

}  // namespace dlock::zookeeper
