#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/redis/connection.h"

namespace dlock::redis {

/// A second connection, which sleeps in BLPOP so that the first stays free to renew and release.
/// What it hears only saves time: its callers find out the same by asking, a little later.
class Listener {
 public:
  enum class Outcome { listening, answered, failed };

  /// `settings` must outlive it.
  explicit Listener(const Settings& settings) : settings_(settings) {}

  /// BLPOP on those lists.
  static Command pop(const std::vector<std::string>& lists, Millis at_most);

  /// Whether a pipeline that was started with these is still under way.
  [[nodiscard]] bool is_on(const Address& address, const std::string& topic) const;

  /// Replaces the pipeline. `blocks_for` is the longest that the server may take over it.
  void start(const Address& address, std::string topic, std::vector<Command> pipeline,
             Millis blocks_for);

  /// An error reply is a failure. After two failures in a row it pauses before it connects.
  Outcome wait(Deadline deadline);

  /// Once answered: one for each command.
  [[nodiscard]] std::vector<Reply>& replies() { return replies_; }

  /// Hangs up on a pipeline that is under way, so that it takes nothing from its lists.
  void stop();

 private:
  bool receive(Deadline deadline);

  const Settings& settings_;
  Address address_;
  std::optional<Connection> connection_;
  std::optional<std::string> topic_;
  std::vector<Command> unsent_;
  std::vector<Reply> replies_;
  Instant overdue_{};
  Instant paused_until_{};
  bool failed_last_time_ = false;
};

}  // namespace dlock::redis
