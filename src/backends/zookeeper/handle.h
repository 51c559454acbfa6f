#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/zookeeper/request.h"
#include "core/url.h"
#include "posix/thread.h"

namespace dlock::zookeeper {

/// One session in the client library, whose threads, callbacks and types stay behind this class.
/// Requests are answered in the order in which they were sent. Nothing here waits for a server.
///
/// A session has this one handle all its life, and moves with it: a second handle would fight the
/// first for the session, and closing either would end it.
class Handle {
 public:
  enum class State { connecting, connected, expired, denied };

  /// `digest` is user:password. With it, what is created is for that user alone.
  Handle(const Endpoint& address, Millis timeout, std::optional<std::string> digest);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  /// Leaves the session to expire, since a job may still be running under it.
  ~Handle();

  /// Makes the destructor end the session too, without waiting for that.
  void end_on_close() { end_session_ = true; }

  /// Drops the connection, fails the requests that wait on it, and connects to `address`.
  void move_to(const Endpoint& address);

  /// Once connected, and before any request. False if the connection was lost meanwhile.
  [[nodiscard]] bool authenticate();

  [[nodiscard]] State state() const;
  [[nodiscard]] Millis granted_timeout() const;

  /// Raised on a change of state, on a notification, and when no request is left unanswered.
  [[nodiscard]] const posix::Wakeup& wakeup() const;

  Request create(const std::string& path, const std::string& data, Lifetime lifetime);
  Request get(const std::string& path);
  Request children(const std::string& path);
  Request set(const std::string& path, const std::string& data, std::int32_t version);
  Request remove(const std::string& path, std::int32_t version);
  Request transact(const std::vector<Step>& steps);

  /// Later reads see all that the leader had committed by now, even on a lagging follower.
  void sync();

  /// A get() that is notified when the node changes or goes.
  Request watch_data(const std::string& path);

  /// Notified only when the node goes, since claims have no children.
  Request watch_removal(const std::string& path);

 private:
  struct Client;

  std::shared_ptr<Client> client_;
  std::optional<std::string> digest_;
  bool authenticated_ = false;
  bool end_session_ = false;
};

}  // namespace dlock::zookeeper
