#pragma once

#include <cstddef>
#include <map>
#include <string>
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

  /// Whether more answers could not change agreed().
  [[nodiscard]] bool settled() const;

  /// The entries that a majority has, each in its latest version, in order of service.
  [[nodiscard]] Queue certain() const;

  /// The same, but where that depends on silent servers, those that answered decide.
  [[nodiscard]] Queue agreed() const;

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
  std::map<std::string, Sighting> sightings_;
};

}  // namespace dlock::redis
