#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/etcd/connection.h"
#include "core/deadline.h"

namespace dlock::etcd {

struct Reply {
  Status status;
  std::string body;
};

/// The members that a URL lists, and a connection to the one that answered last.
class Members {
 public:
  using Trace = std::function<void(std::string_view)>;

  Members(std::vector<Endpoint> endpoints, std::shared_ptr<net::TlsContext> tls, Trace trace);

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return endpoints_; }

  /// The same settings for one member alone.
  [[nodiscard]] Members only(const Endpoint& member) const { return {{member}, tls_, trace_}; }

  /// Sends `requests` side by side. When a member fails or is slow the next is asked too, and the
  /// first to answer wins, so every request must be safe to repeat. Throws NoAnswer if none does.
  std::vector<Reply> ask(std::span<const Request> requests, std::string_view token,
                         Deadline deadline);

  /// How often a write was sent and not answered. Each may have taken effect, or still may.
  [[nodiscard]] std::size_t stray_writes() const { return stray_writes_; }

  /// Null before the first answer, and after a failure.
  [[nodiscard]] Connection* connection() { return connection_.get(); }

  /// Sleeps until something happens on connection(), such as its failure. False at the deadline.
  bool listen(Deadline deadline);

 private:
  class Race;

  void advance_connection();

  std::vector<Endpoint> endpoints_;
  std::shared_ptr<net::TlsContext> tls_;
  Trace trace_;
  std::size_t preferred_ = 0;
  std::size_t last_to_answer_ = 0;
  std::unique_ptr<Connection> connection_;  // To the preferred member.
  Millis last_latency_{};
  std::size_t stray_writes_ = 0;
};

}  // namespace dlock::etcd
