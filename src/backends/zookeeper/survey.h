#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "backends/zookeeper/probe.h"
#include "net/lookup.h"

namespace dlock::zookeeper {

struct Member {
  Endpoint address;  // Numeric.
  bool standalone = false;
  Millis latency{};  // Of connecting and asking.
};

/// Finds members that are serving, without blocking. The library is shown no others: it would wait
/// two thirds of a session for a silent one, and takes any bytes for a handshake.
class Survey {
 public:
  /// Addresses in `tried` are asked last, and in that order.
  Survey(const std::vector<Endpoint>& hosts, std::vector<Endpoint> tried);

  /// The next member to have answered, if there is one by now.
  std::optional<Member> advance();

  /// Adds what advance() waits for, and returns when to call it regardless.
  Instant add_waits(std::vector<pollfd>& waits) const;

  /// True when advance() has no more to give.
  [[nodiscard]] bool exhausted() const;

  /// What is wrong with each member that advance() has not given.
  [[nodiscard]] std::vector<std::string> failures() const;

 private:
  struct Resolving {
    std::string host;
    net::Lookup lookup;
  };
  struct Asking {
    Endpoint address;
    Instant since;
    Probe probe;
  };

  void take_addresses();
  void ask_next();
  std::optional<Member> take_answer();

  std::vector<Endpoint> tried_;
  std::list<Resolving> resolving_;
  std::vector<Endpoint> unasked_;
  std::list<Asking> asking_;
  std::vector<std::string> failures_;
};

}  // namespace dlock::zookeeper
