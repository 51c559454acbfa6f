#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "backends/etcd/client.h"

namespace dlock::etcd {

/// Watches keys on the client's connection, and keeps the watches from one wait to the next.
///
/// A watch starts at the present, never at a past revision: that would be served up to 100 ms
/// late, and may have been compacted. The gap before it counts as a possible change. So does any
/// trouble, since the caller's next read mends the connection and the login.
class Watcher {
 public:
  explicit Watcher(Client& client) : client_(client) {}

  /// True once one of `keys` may have changed after `seen`; false at the deadline.
  bool wait(const std::set<std::string>& keys, Revision seen, Deadline deadline);

  /// The latest revision that the watches have told of. Empty after trouble.
  [[nodiscard]] std::optional<Revision> heard_of() const;

 private:
  struct Watch {
    std::string key;
    Revision quiet_after = 0;
  };

  void watch_only(std::set<std::string> keys);
  bool take_replies();
  void close_stream();

  Client& client_;
  std::shared_ptr<Call> stream_;
  std::map<WatchId, Watch> watches_;
  std::int64_t watches_made_ = 0;
  Instant next_stream_at_{};
};

}  // namespace dlock::etcd
