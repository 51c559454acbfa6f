#pragma once

#include <sys/socket.h>

#include <memory>
#include <string>
#include <vector>

#include "core/url.h"

namespace dlock::net {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = 0;

  /// Throws a usage Error if `path` is too long for a socket.
  static Address of_unix_socket(const std::string& path);

  /// The numeric host and the port of an internet address.
  [[nodiscard]] Endpoint numeric() const;
};

/// The addresses of a host, found without blocking. A literal is done at once. So is a name that
/// this process has resolved before, which is looked up again in the background for the next
/// time: a reconnection never waits for a name server.
class Lookup {
 public:
  explicit Lookup(const Endpoint& endpoint);

  [[nodiscard]] bool done() const;

  /// While not done(): becomes readable when it is.
  [[nodiscard]] int descriptor() const;

  /// Once done(). Throws NoAnswer if there are none.
  [[nodiscard]] std::vector<Address> addresses() const;

 private:
  struct Result;
  std::shared_ptr<Result> result_;
};

}  // namespace dlock::net
