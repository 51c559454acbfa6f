#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/dialer.h"

namespace dlock::zookeeper {

/// What a port says to the four-letter word `srvr`.
struct ServerStatus {
  enum class Kind { serving, no_quorum, forbidden, not_zookeeper };

  Kind kind = Kind::not_zookeeper;
  std::string version;
  std::string mode;  // leader, follower, observer, standalone or read-only

  static ServerStatus parse(std::string_view answer);

  [[nodiscard]] bool standalone() const { return mode == "standalone"; }
};

/// The rest of the first line of `answer` that starts with `label`.
std::optional<std::string_view> labelled(std::string_view answer, std::string_view label);

/// Sends one four-letter word, without blocking.
class Probe {
 public:
  /// `word` must outlive it.
  Probe(const Endpoint& member, std::string_view word) : dialer_(member), word_(word) {}

  /// The answer, or its first few kilobytes, once it is there. Throws NoAnswer.
  std::optional<std::string> advance();

  /// Adds what advance() waits for, and returns when to call it regardless.
  Instant add_waits(std::vector<pollfd>& waits) const;

 private:
  net::Dialer dialer_;
  std::string_view word_;
  posix::Fd socket_;
  std::string answer_;
};

}  // namespace dlock::zookeeper
