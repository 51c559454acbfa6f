#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.h"

namespace dlock {

/// A place in a lock's queue, which is also its holder's fencing token.
struct Token {
  /// The greatest integer that JSON readers and Lua keep exact.
  static constexpr std::int64_t max = (std::int64_t{1} << 53) - 1;

  std::int64_t value = 0;  // 0 only for another client's claim whose place cannot be known.

  /// Empty unless `text` is an integer from 1 to `max`.
  static std::optional<Token> parse(std::string_view text);

  auto operator<=>(const Token&) const = default;
};

/// 32 lower-case hex digits: 24 random ones for the process, and 8 that count its visits to the
/// queue. A retry finds its own earlier write by it, and a late request from one visit cannot
/// touch the next. The claims that one process makes on several names share an id.
class ClaimId {
 public:
  static constexpr std::size_t origin_digits = 24;

  /// `origin` is `origin_digits` random hex digits.
  static ClaimId first(std::string_view origin);
  static std::optional<ClaimId> parse(std::string_view text);

  [[nodiscard]] ClaimId next() const;
  [[nodiscard]] bool same_origin(const ClaimId& other) const;
  [[nodiscard]] const std::string& text() const { return text_; }

  bool operator==(const ClaimId&) const = default;

 private:
  std::string text_;
};

enum class Mode { exclusive, shared, semaphore };

std::string_view mode_name(Mode mode);

/// Who answers for a claim.
enum class Role {
  run,     // `dlock run`, which has a job to stop.
  keeper,  // The keeper that `dlock acquire` leaves.
  lease,   // No one: `dlock acquire --no-keeper`.
};

/// Someone's request that a holder let go.
struct Mark {
  enum class Kind { broken, released };

  Kind kind = Kind::broken;
  std::string by;  // user@host

  bool operator==(const Mark&) const = default;
};

/// What is stored for a holder or a waiter. Only `since`, `slot` and `mark` ever change.
struct Claim {
  static constexpr int no_limit = std::numeric_limits<int>::max();
  static constexpr std::size_t max_text_bytes = 1024;

  ClaimId id;
  Mode mode = Mode::exclusive;
  int limit = 1;  // 1 if exclusive, `no_limit` if shared.
  Role role = Role::run;
  Millis ttl{};   // As the user asked.
  int depth = 0;  // How many claims this one is nested in.

  /// The claim's place, for a store that cannot give it that place by itself: set by a backend on
  /// a claim that re-enters another or replaces an earlier copy of itself.
  std::optional<Token> stands_at;

  /// Whether the keeper sends TERM to a process on a loss, and so must hear of a release first.
  bool signals_on_loss = false;

  std::optional<std::string> owner;
  std::optional<std::string> note;
  std::optional<std::string> link;
  std::optional<std::string> program;
  std::string user;
  std::string host;
  std::optional<int> pid;

  WallTime since{};
  std::optional<int> slot;
  std::optional<Mark> mark;

  /// One line of JSON, with the format version under "v".
  [[nodiscard]] std::string encode() const;

  /// Empty for anything but a sound claim of a known format version.
  static std::optional<Claim> decode(std::string_view stored);

  /// Whether encode() made `stored` from a shared claim. Far quicker than decode().
  static bool is_shared(std::string_view stored);

  bool operator==(const Claim&) const = default;
};

}  // namespace dlock
