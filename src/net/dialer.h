#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <vector>

#include "core/time.h"
#include "net/lookup.h"
#include "posix/fd.h"

namespace dlock::net {

/// Connects to a host without blocking. It tries every address, and does not let a silent one
/// hold up the next.
class Dialer {
 public:
  explicit Dialer(const Endpoint& peer);
  explicit Dialer(const std::string& unix_socket);

  [[nodiscard]] const std::string& peer() const { return peer_; }

  /// The connected socket, once there is one. Throws NoAnswer when every address has failed.
  posix::Fd advance();

  /// Adds what advance() waits for, and returns when to call it regardless.
  Instant add_waits(std::vector<pollfd>& waits) const;

 private:
  void start_next();
  posix::Fd take_connected();

  std::string peer_;
  std::optional<Lookup> lookup_;
  std::vector<Address> untried_;
  std::vector<posix::Fd> attempts_;
  Instant next_start_{};
  int last_error_ = 0;
};

}  // namespace dlock::net
