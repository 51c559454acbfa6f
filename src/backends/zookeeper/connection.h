#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/zookeeper/handle.h"
#include "backends/zookeeper/lease_dates.h"
#include "backends/zookeeper/survey.h"
#include "core/backend.h"
#include "core/error.h"

namespace dlock::zookeeper {

inline constexpr std::uint16_t default_port = 2181;

/// The server has ended the session. The next connect() starts another.
struct SessionExpired : NoAnswer {
  using NoAnswer::NoAnswer;
};

/// A request was still unanswered at its deadline.
struct Silence : NoAnswer {
  using NoAnswer::NoAnswer;
};

/// Keeps a session on a member that answers, and turns failed requests into exceptions.
class Connection {
 public:
  /// Throws a usage Error for bad hosts or credentials. Opens nothing.
  explicit Connection(const BackendConfig& config);

  /// Returns when requests can be sent, in the present session if there is one. Moves that to
  /// another member if the last has failed or was silent. Throws SessionExpired if it has ended.
  void connect(Deadline deadline);

  /// The same, but any session will do.
  void connect_anyhow(Deadline deadline);

  /// Ends the session, without waiting.
  void end_session();

  /// Differs from each session to the next.
  [[nodiscard]] int session_number() const { return session_number_; }

  // These need a connect() first.

  Handle& handle() { return *handle_; }
  [[nodiscard]] Link link() const;

  /// The reply, if its status is one that a request may expect. Otherwise it throws.
  Reply await(const Request& request, Deadline deadline);

  /// Sleeps until `ready` is true or the connection is lost. False if the deadline comes first.
  bool wait_until(const std::function<bool()>& ready, Deadline deadline);

  /// After a Silence whose deadline left the member too little time to be blamed.
  void excuse_silence() { suspect_ = false; }

 private:
  bool usable();
  void dial(const Member& member);
  void find_member(Deadline deadline);
  [[noreturn]] void fail(const Reply& reply, const std::string& path);
  [[nodiscard]] std::string about_member(std::string_view problem) const;

  std::vector<Endpoint> hosts_;
  std::optional<std::string> digest_;
  Millis timeout_;
  std::function<void(std::string_view)> trace_;

  std::optional<Handle> handle_;
  int session_number_ = 0;
  Member member_;
  Instant dialled_{};
  std::vector<Endpoint> tried_;  // The latest last.
  bool suspect_ = false;
};

}  // namespace dlock::zookeeper
