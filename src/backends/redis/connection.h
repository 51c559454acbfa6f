#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/resp.h"
#include "backends/redis/settings.h"
#include "net/stream.h"

namespace dlock::redis {

struct Address {
  Endpoint endpoint;
  std::string unix_socket;  // Instead of the endpoint.

  /// From a host and a port that a server has named. Throws NoAnswer if they are not that.
  static Address announced(std::string_view host, std::string_view port);

  [[nodiscard]] std::string text() const;

  bool operator==(const Address&) const = default;
};

/// Does nothing unless `reply` is an error. Throws a `denied` Error if it is about a password or
/// a permission, and NoAnswer for all else, such as LOADING or READONLY: that may pass.
void throw_if_error(const Reply& reply, const Address& from, const Login& login);

/// A pipeline of commands to one server. It never blocks, and the login costs no round trip.
class Connection {
 public:
  /// `login` must outlive it.
  Connection(const Address& address, const Login& login);

  void send(const Command& command);

  /// Does what can be done now, and returns the replies that arrived, in order. After NoAnswer, or
  /// an Error about the login, the connection is of no more use.
  std::vector<Reply> advance();

  /// Sleeps until advance() has work. False at the deadline.
  bool wait(Deadline deadline);

  [[nodiscard]] net::Stream& stream() { return stream_; }

  /// How many commands have not been answered.
  [[nodiscard]] std::size_t unanswered() const { return unanswered_; }

 private:
  void check_password(const Reply& reply) const;
  void check_database(const Reply& reply) const;

  Address address_;
  const Login& login_;
  net::Stream stream_;
  ReplyParser parser_;
  bool authenticating_;
  bool selecting_;
  std::size_t unanswered_ = 0;
};

}  // namespace dlock::redis
