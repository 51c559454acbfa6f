#pragma once

#include <optional>
#include <string>

#include "backends/zookeeper/handle.h"

namespace dlock::zookeeper {

/// Tells when a node is no longer as it was read. Making one sends a request and does not wait.
class Watch {
 public:
  /// With a `version`, an update counts. Without, only the node's removal does.
  Watch(Handle& handle, const std::string& path, std::optional<std::int32_t> version)
      : request_(version ? handle.watch_data(path) : handle.watch_removal(path)),
        version_(version) {}

  /// Also true if the watch could not be set.
  [[nodiscard]] bool fired() const {
    const Reply& reply = request_->reply;
    return request_->notified ||
           (request_->done && (!reply.ok() || (version_ && reply.stat.version != *version_)));
  }

 private:
  Request request_;
  std::optional<std::int32_t> version_;
};

}  // namespace dlock::zookeeper
