#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/servers.h"
#include "core/error.h"

namespace dlock::redis {

constexpr std::size_t majority_of(std::size_t servers) {
  return servers / 2 + 1;
}

/// The votes on one question, among all the configured servers.
struct Tally {
  std::size_t servers = 0;
  std::size_t ayes = 0;
  std::size_t noes = 0;

  /// On the request at that index of the batch.
  static Tally of(const Answers& answers, std::size_t request = 0);

  [[nodiscard]] bool carried() const { return ayes >= majority_of(servers); }
  [[nodiscard]] bool defeated() const { return servers - noes < majority_of(servers); }
  [[nodiscard]] bool settled() const { return carried() || defeated(); }

  /// carried(). Throws doubt() if that depends on servers that have not answered.
  [[nodiscard]] bool outcome() const;
  [[nodiscard]] NoAnswer doubt() const;
};

/// Whether the vote on every request of the batch is settled.
bool all_settled(const Answers& answers);

/// One lock's queue, put together from those of several servers.
class MergedQueue {
 public:
  explicit MergedQueue(std::size_t servers) : servers_(servers) {}

  /// Once for each server that answered.
  void add(Queue queue);

  /// Whether more answers could not change possible().
  [[nodiscard]] bool settled() const;

  /// The entries that a majority has, each in its latest version, in order of service.
  [[nodiscard]] Queue certain() const;

  /// The claims among those, and the ones that a majority has if the silent servers do.
  [[nodiscard]] Queue possible() const;

  /// Every entry that any server has.
  [[nodiscard]] Queue all() const;

 private:
  struct Sighting {
    Entry entry;
    std::vector<Millis> lifetimes;  // On each server that has it.
  };

  [[nodiscard]] Queue select(bool (*wanted)(const Tally&)) const;
  [[nodiscard]] Tally tally(const Sighting& sighting) const;

  std::size_t servers_;
  std::size_t answered_ = 0;
  std::vector<Sighting> sightings_;  // In the order in which they were first seen.
  std::map<std::string, std::size_t> index_by_key_;
};

/// One record, put together from those of several servers.
class MergedRecord {
 public:
  /// The stored form. Of two records, the one with the greater stamp was written later.
  static std::string stamped(std::int64_t stamp, std::string_view text);

  explicit MergedRecord(std::size_t servers) : servers_(servers) {}

  /// Once for each server that answered: its record, or nil.
  void add(const Reply& stored);

  /// Whether more answers could not change text(). Both need the answers of a majority.
  [[nodiscard]] bool settled() const;

  /// The latest that a majority has, or may have if the silent servers do. A holder that has lost
  /// its lock can still write to a minority.
  [[nodiscard]] std::optional<std::string> text() const { return latest_possible()->second; }

 private:
  using Records = std::multimap<std::int64_t, std::optional<std::string>, std::greater<>>;

  [[nodiscard]] Records::const_iterator latest_possible() const;

  std::size_t servers_;
  Records records_;
};

}  // namespace dlock::redis
