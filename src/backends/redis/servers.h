#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/node.h"

namespace dlock::redis {

/// For each server, its answers to a batch, if they have come.
using Answers = std::vector<std::optional<std::vector<Answer>>>;

/// How long a server may be silent before the others decide without it.
inline constexpr Millis straggler_patience = 250ms;

/// A batch for each server, and when to stop waiting once a majority has answered.
struct Round {
  std::function<std::vector<Request>(std::size_t server)> batch;

  /// Whether the missing answers could no longer change the outcome.
  std::function<bool(const Answers&)> is_settled = [](const Answers&) { return true; };

  /// How long a server may be silent and still be waited for: before that, and after.
  std::optional<Millis> patience;
  Millis linger{};
};

struct KeyPage {
  std::vector<std::string> keys;
  std::optional<std::string> next;
};

/// Independent servers that decide by majority. A single Redis is a majority of one.
class Servers {
 public:
  virtual ~Servers() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Returns with the answers of a majority at least. Otherwise throws NoAnswer, or an Error if
  /// they refused the login.
  virtual Answers ask(const Round& round, Deadline deadline) = 0;

  /// The next keys that match. The pages cover every key that a majority has throughout.
  virtual KeyPage scan(const std::string& pattern, std::string_view cursor, Deadline deadline) = 0;

  /// A server that should hear of changes to that lock, if one is known.
  [[nodiscard]] virtual const Node* node_to_listen_on(const LockKeys& keys) const = 0;

  /// Whether a request can ever have got to any of them.
  [[nodiscard]] virtual bool reached() const = 0;
};

/// SCAN from `cursor`, over about `count` keys.
Request scan_request(const std::string& pattern, std::string_view cursor, int count);

/// From the reply to that.
KeyPage parse_scan(const Reply& reply);

}  // namespace dlock::redis
