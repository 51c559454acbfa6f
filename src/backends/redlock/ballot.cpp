#include "backends/redlock/ballot.h"

#include <algorithm>
#include <utility>

namespace dlock::redlock {

Ballot::Ballot(const redis::Answers& answers) : refused_(answers.size()), rivals_(answers.size()) {
  for (std::size_t node = 0; node < answers.size(); ++node) {
    if (!answers[node]) {
      continue;
    }
    const redis::Answer& answer = answers[node]->front();
    if (answer.result.kind == redis::Reply::Kind::integer) {
      ++votes_;
      token_.value = std::max(token_.value, redis::parse_ticket(answer.result).value);
      rivals_.add({});
      continue;
    }
    refused_[node] = true;
    rivals_.add(answer.agrees() ? redis::parse_entries(answer.result) : Queue{});
    if (!answer.agrees()) {
      closed_.push_back(answer.closed_for.value_or(0ms));
    }
  }
  std::ranges::sort(closed_);
}

std::optional<Millis> Ballot::closed_for() const {
  const auto majority = redis::majority_of(refused_.size());
  if (carried() || votes_ + closed_.size() < majority) {
    return std::nullopt;
  }
  return closed_[majority - votes_ - 1];
}

Queue Ballot::holders() const {
  return rivals_.certain();
}

std::optional<Entry> Ballot::any_rival() const {
  auto all = rivals_.all();
  return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
}

}  // namespace dlock::redlock
