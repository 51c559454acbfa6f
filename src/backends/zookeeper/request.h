#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/zookeeper/layout.h"

namespace dlock::zookeeper {

enum class Status {
  // What a request may expect.
  ok,
  no_node,
  node_exists,
  bad_version,
  not_empty,
  // What Connection::await() throws for.
  unanswered,
  expired,
  denied,
  bad_path,
  refused,
};

struct NodeStat {
  std::int64_t czxid = 0;
  ServerTime modified;
  std::int32_t version = 0;
  bool ephemeral = false;
};

struct Reply {
  Status status = Status::unanswered;
  std::string reason;  // The library's words for a failure.
  std::string data;    // A node's, or the path that was created.
  NodeStat stat;
  std::vector<std::string> children;
  std::size_t failed_step = 0;  // Of a transaction.

  [[nodiscard]] bool ok() const { return status == Status::ok; }
};

/// A request that was sent. The library's thread writes `reply` and then sets `done`.
struct Exchange {
  std::string path;
  Reply reply;
  std::atomic<bool> done = false;
  std::atomic<bool> notified = false;  // The watch that it set has fired.
};

using Request = std::shared_ptr<const Exchange>;

enum class Lifetime { persistent, container, ephemeral, ephemeral_sequential };

inline constexpr std::int32_t any_version = -1;

/// Part of a transaction.
struct Step {
  enum class Kind { check, create, set, remove };

  Kind kind;
  std::string path;
  std::string data;
  std::int32_t version = any_version;
  Lifetime lifetime = Lifetime::persistent;  // Never a container: the library aborts on that.
};

}  // namespace dlock::zookeeper
