#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <vector>

#include "backends/redis/connection.h"
#include "backends/redis/script.h"

namespace dlock::redis {

/// A connection that stays silent may be dead at the other end, and what is sent on it piles up.
inline constexpr Millis longest_silence = 2s;

/// WAIT for as many replicas as the settings ask.
Command wait_for_replicas(const Settings& settings, Millis at_most);

/// Throws unless `reply`, to that command, says that they have confirmed.
void expect_replicas(const Reply& reply, const Address& from, const Settings& settings);

/// One server. It sends a batch of requests in one round trip, loads the script where it is
/// missing, has replicas confirm, and connects again after a failure.
class Node {
 public:
  /// `settings` must outlive it. Connects at the first request.
  Node(Address address, const Settings& settings);

  [[nodiscard]] const Address& address() const { return address_; }

  /// Sends the batch behind any earlier one that is unanswered, whose answers are dropped. So a
  /// server that runs a claim late runs its release right after.
  void start(std::vector<Request> batch, Deadline deadline);

  /// Never blocks. Has the answers once all have come; an error reply is an Answer's `result`.
  /// Throws NoAnswer, or an Error about the login, and disconnects.
  std::optional<std::vector<Answer>> advance();

  /// What to wait on between start() and the end of the batch.
  [[nodiscard]] net::Stream& stream() { return connection_->stream(); }

  /// start(), and advance() to the end.
  std::vector<Answer> call(std::vector<Request> batch, Deadline deadline);

  /// Gives up on the batch and reads what has come. True if the server has now answered all.
  bool catch_up();

  [[nodiscard]] bool connected() const { return connection_.has_value(); }
  void disconnect();

  /// The request as a command that another connection to this server can send.
  [[nodiscard]] Command command_for(const Request& request) const;

  /// Whether a request can ever have got to the server.
  [[nodiscard]] bool reached() const { return reached_; }

 private:
  /// What a reply is to.
  struct Awaited {
    enum class Kind { nothing, request, replicas };

    Kind kind = Kind::nothing;
    std::size_t index = 0;
  };

  void connect();
  void send(std::size_t index, bool with_script);
  void send_wait();
  void receive();
  void take(Reply reply);
  [[nodiscard]] Caller caller() const;

  Address address_;
  const Settings& settings_;
  bool reached_ = false;

  std::optional<Connection> connection_;
  std::string connection_id_;
  std::optional<Instant> first_reply_;
  bool past_guard_ = false;
  std::deque<Awaited> awaited_;

  std::vector<Request> batch_;
  std::vector<Answer> answers_;
  std::vector<std::size_t> lacked_script_;
  bool unconfirmed_ = false;  // A replicated request has succeeded, and no WAIT has yet.
  Instant due_ = never;
};

}  // namespace dlock::redis
