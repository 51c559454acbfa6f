#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "backends/redis/majority.h"

namespace dlock::redlock {

/// What the nodes have answered to a claim that asks for their votes.
class Ballot {
 public:
  explicit Ballot(const redis::Answers& answers);

  [[nodiscard]] bool carried() const { return votes_ >= redis::majority_of(refused_.size()); }

  /// Whether the answers that are missing could tell nothing of use.
  [[nodiscard]] bool settled() const { return carried() || !holders().empty(); }

  /// Above the counter and the clock of each node that voted for it.
  [[nodiscard]] Token token() const { return token_; }

  /// If only the restart guard is in the way: how long until enough nodes can vote.
  [[nodiscard]] std::optional<Millis> closed_for() const;

  /// What a majority has that refuses the claim.
  [[nodiscard]] Queue holders() const;

  /// Something that a node refused it for, even if only a few have that.
  [[nodiscard]] std::optional<Entry> any_rival() const;

  [[nodiscard]] bool refused_by(std::size_t node) const { return refused_[node]; }

 private:
  std::size_t votes_ = 0;
  Token token_;
  std::vector<bool> refused_;
  std::vector<Millis> closed_;  // Ascending.
  redis::MergedQueue rivals_;
};

}  // namespace dlock::redlock
