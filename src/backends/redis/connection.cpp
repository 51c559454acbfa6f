#include "backends/redis/connection.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace dlock::redis {
namespace {

bool mentions(const Reply& reply, std::string_view words) {
  return reply.bytes.find(words) != std::string::npos;
}

/// A server's error, without its account of where in the script it happened.
std::string reason(const Reply& error) {
  const std::string_view text = error.bytes;
  return printable(text.substr(0, std::min<std::size_t>(text.find(" script: "), 200)));
}

net::Stream open_stream(const Address& address, const Login& login) {
  return address.unix_socket.empty() ? net::Stream(address.endpoint, login.tls)
                                     : net::Stream(address.unix_socket);
}

}  // namespace

Address Address::announced(std::string_view host, std::string_view port) {
  const auto number = parse_integer<std::uint16_t>(port).value_or(0);
  if (number == 0 || host.empty() || !is_printable(host)) {
    throw NoAnswer("the server named an address that is not one");
  }
  return {{std::string(host), number}};
}

std::string Address::text() const {
  return unix_socket.empty() ? endpoint.text() : printable(unix_socket);
}

void throw_if_error(const Reply& reply, const Address& from, const Login& login) {
  if (!reply.is_error()) {
    return;
  }
  // Before a login, a server does not even parse a long command.
  if (reply.is_error("NOAUTH") || mentions(reply, "unauthenticated")) {
    throw Error(Error::Kind::denied, from.text() + " wants a password", std::string(login.remedy));
  }
  // A refusal inside a script has no code, and its wording changed in Redis 7.2.
  if (reply.is_error("NOPERM") || reply.is_error("DENIED") || mentions(reply, "ACL failure") ||
      mentions(reply, "The user executing the script")) {
    throw Error(Error::Kind::denied,
                fmt::format("{} denies permission: {}", from.text(), printable(reply.bytes)),
                "dlock-redis(7) lists the permissions that a user needs");
  }
  throw NoAnswer(fmt::format("{}: {}", from.text(), reason(reply)));
}

Connection::Connection(const Address& address, const Login& login)
    : address_(address),
      login_(login),
      stream_(open_stream(address, login)),
      authenticating_(login.password.has_value()),
      selecting_(login.database != 0) {
  if (login.password) {
    stream_.send(format_command(login.user.empty() ? Command{"AUTH", *login.password}
                                                   : Command{"AUTH", login.user, *login.password}));
  }
  if (selecting_) {
    stream_.send(format_command({"SELECT", std::to_string(login.database)}));
  }
}

void Connection::send(const Command& command) {
  stream_.send(format_command(command));
  ++unanswered_;
}

std::vector<Reply> Connection::advance() {
  const auto bytes = stream_.advance();
  std::vector<Reply> arrived;
  try {
    arrived = parser_.feed(bytes);
  } catch (const NoAnswer& failure) {
    throw NoAnswer(fmt::format("{}: {}", address_.text(), failure.what()));
  }
  std::vector<Reply> replies;
  for (auto& reply : arrived) {
    if (std::exchange(authenticating_, false)) {
      check_password(reply);
    } else if (std::exchange(selecting_, false)) {
      check_database(reply);
    } else if (unanswered_ > 0) {
      --unanswered_;
      replies.push_back(std::move(reply));
    } else {
      // The last words of a server that is closing the connection may say why.
      for (const auto& earlier : replies) {
        throw_if_error(earlier, address_, login_);
      }
      throw NoAnswer(address_.text() + ": the server sent a reply to no request");
    }
  }
  return replies;
}

bool Connection::wait(Deadline deadline) {
  return net::Stream::wait_any(std::array{&stream_}, deadline);
}

void Connection::check_password(const Reply& reply) const {
  if (!reply.is_error()) {
    return;
  }
  if (reply.is_error("DENIED") || mentions(reply, "max number of clients")) {
    throw_if_error(reply, address_, login_);
  }
  // The server's own words are not shown: they can quote the command.
  if (mentions(reply, "without any password configured")) {
    throw Error(Error::Kind::denied, address_.text() + " was given a password, but has none",
                "leave it out, or check that this is the right server");
  }
  throw Error(Error::Kind::denied,
              fmt::format("{} refuses the password{}", address_.text(),
                          login_.user.empty() ? "" : " of the user " + quote(login_.user)),
              std::string(login_.remedy));
}

void Connection::check_database(const Reply& reply) const {
  if (mentions(reply, "out of range") || mentions(reply, "cluster mode")) {
    throw usage_error(
        fmt::format("{} has no database {}: {}", address_.text(), login_.database, reason(reply)),
        "leave the number out; ?prefix= sets keys apart");
  }
  throw_if_error(reply, address_, login_);
}

}  // namespace dlock::redis
