#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/claim.h"
#include "core/name.h"
#include "core/url.h"

namespace dlock::zookeeper {

/// The leader's wall clock, as it stamps nodes. Never compared with a clock of this host.
struct ServerClock {
  using duration = Millis;
};
using ServerTime = std::chrono::time_point<ServerClock, Millis>;

/// The number that ends a claim's key and orders the queue.
using Sequence = std::int64_t;

/// The server's counter is a signed 32-bit number, so no claim is accepted from here on.
inline constexpr Sequence sequence_limit = 2'000'000'000;

/// Empty for a child that is no client's claim.
std::optional<Sequence> sequence_of(std::string_view key);

/// Whether `key` was made for a claim with this id.
bool belongs_to(std::string_view key, const ClaimId& id);

bool is_detached(std::string_view key);

/// Whether the key alone shows that its claim is shared. Those of other shared claims do not.
bool shows_shared(std::string_view key);

std::string child_path(std::string_view parent, std::string_view child);

/// Where things are in the tree, and what they are called.
class Layout {
 public:
  /// Throws a usage Error for a bad prefix or style.
  explicit Layout(const Url& url);

  /// The parent of every lock.
  [[nodiscard]] std::string root() const;
  [[nodiscard]] std::string lock(const Name& name) const { return prefix_ + name.encoded(); }
  [[nodiscard]] std::string claim(const Name& name, std::string_view key) const;

  /// Whether lock() must stay when it is empty. kazoo makes sure of it once, and then relies on it.
  [[nodiscard]] bool stays_when_idle(const Name& name) const;

  /// The lock that a child of root() is, if it is one.
  [[nodiscard]] std::optional<Name> lock_name(std::string_view child) const;

  /// A key less its sequence, which the server appends.
  [[nodiscard]] std::string key_stem(const ClaimId& id, Mode mode) const;

  /// Keys that take the place of the claim whose key is `other`.
  [[nodiscard]] std::string nested_key(const ClaimId& id, Mode mode, std::string_view other) const;
  [[nodiscard]] std::string detached_key(const ClaimId& id, std::string_view other) const;

  // No encoded name is spelt like these.
  [[nodiscard]] std::string clock() const { return prefix_ + "%time"; }
  [[nodiscard]] std::string last_sweep() const { return prefix_ + "%swept"; }
  [[nodiscard]] std::string records() const { return prefix_ + "%records"; }
  [[nodiscard]] std::string records(const Name& name) const;

 private:
  std::string prefix_;
  std::string_view marker_;
};

/// The data of a claim's node.
struct StoredClaim {
  Claim claim;

  /// Only on a detached claim that was updated, since that moves the node's own timestamp.
  std::optional<ServerTime> until;

  [[nodiscard]] std::string encode() const;
  static std::optional<StoredClaim> decode(std::string_view data);

  /// For a detached claim whose node was last written at `modified`.
  [[nodiscard]] ServerTime expiry(ServerTime modified) const {
    return until.value_or(modified + claim.ttl);
  }
};

/// The data of a record's node.
struct StoredRecord {
  Millis keep{};  // From the node's timestamp.
  std::string text;

  [[nodiscard]] std::string encode() const;
  static std::optional<StoredRecord> decode(std::string_view data);
};

}  // namespace dlock::zookeeper
