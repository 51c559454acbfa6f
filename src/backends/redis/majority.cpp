#include "backends/redis/majority.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "core/text.h"

namespace dlock::redis {
namespace {

/// Two updates at once can leave servers with different claims of one version. A mark then wins.
auto recency(const Entry& entry) {
  return std::tuple(entry.version, entry.claim && entry.claim->mark, entry.ticket.value);
}

/// A Redlock vote has no ticket until it is confirmed, and holds nothing.
bool is_mere_vote(const Entry& entry) {
  return entry.ticket == Token{} && !is_foreign(entry);
}

auto place_in_line(const Entry& entry) {
  return std::tuple(!is_foreign(entry), entry.ticket.value, entry.claim ? entry.claim->depth : 0);
}

}  // namespace

Tally Tally::of(const Answers& answers, std::size_t request) {
  Tally tally{answers.size()};
  for (const auto& batch : answers) {
    if (batch) {
      ++(batch->at(request).agrees() ? tally.ayes : tally.noes);
    }
  }
  return tally;
}

bool Tally::outcome() const {
  if (!settled()) {
    throw doubt();
  }
  return carried();
}

NoAnswer Tally::doubt() const {
  return NoAnswer{fmt::format("{} of {} servers have the claim, and {} give no answer", ayes,
                              servers, servers - ayes - noes)};
}

bool all_settled(const Answers& answers) {
  const auto some = std::ranges::find_if(answers, [](auto& batch) { return batch.has_value(); });
  for (std::size_t request = 0; request < (*some)->size(); ++request) {
    if (!Tally::of(answers, request).settled()) {
      return false;
    }
  }
  return true;
}

void MergedQueue::add(Queue queue) {
  ++answered_;
  for (auto& entry : queue) {
    const auto [found, is_new] = index_by_key_.try_emplace(entry.key, sightings_.size());
    auto& sighting = is_new ? sightings_.emplace_back() : sightings_[found->second];
    sighting.lifetimes.push_back(entry.expires_in.value_or(Millis::max()));
    if (is_new || recency(entry) > recency(sighting.entry)) {
      sighting.entry = std::move(entry);
    }
  }
}

bool MergedQueue::settled() const {
  return std::ranges::all_of(sightings_, [&](auto& one) { return tally(one).settled(); });
}

Queue MergedQueue::certain() const {
  return select([](const Tally& votes) { return votes.carried(); });
}

Queue MergedQueue::possible() const {
  auto queue = select([](const Tally& votes) { return !votes.defeated(); });
  std::erase_if(queue, is_mere_vote);
  // A majority voted for each later claim, so it had lost any earlier one that is in the way.
  for (auto entry = queue.end(); entry != queue.begin();) {
    const std::span from_here(--entry, queue.end());
    // Another client's claim has no ticket, so only one that is certain shows it to be earlier.
    const bool is_earlier =
        !is_foreign(*entry) || !std::ranges::all_of(from_here, &Entry::in_doubt);
    if (entry->in_doubt && is_earlier && count_holders(from_here) < from_here.size()) {
      entry = queue.erase(entry);
    }
  }
  return queue;
}

Queue MergedQueue::all() const {
  return select([](const Tally&) { return true; });
}

Queue MergedQueue::select(bool (*wanted)(const Tally&)) const {
  Queue queue;
  for (const auto& sighting : sightings_) {
    if (!wanted(tally(sighting))) {
      continue;
    }
    // It lasts for as long as a majority has it.
    auto lifetimes = sighting.lifetimes;
    std::ranges::sort(lifetimes, std::greater());
    const Millis left = lifetimes[std::min(majority_of(servers_), lifetimes.size()) - 1];
    queue.push_back(sighting.entry);
    queue.back().in_doubt = !tally(sighting).carried();
    queue.back().expires_in = left == Millis::max() ? std::nullopt : std::optional(left);
  }
  if (!std::ranges::is_sorted(queue, {}, place_in_line)) {
    std::ranges::stable_sort(queue, {}, place_in_line);
  }
  return queue;
}

Tally MergedQueue::tally(const Sighting& sighting) const {
  const auto seen = std::min(sighting.lifetimes.size(), answered_);
  return {servers_, seen, answered_ - seen};
}

std::string MergedRecord::stamped(std::int64_t stamp, std::string_view text) {
  return fmt::format("{} {}", stamp, text);
}

void MergedRecord::add(const Reply& stored) {
  const std::string_view record = stored.bytes;
  const auto space = record.find(' ');
  const auto stamp = parse_integer<std::int64_t>(record.substr(0, space));
  if (stamp && space != std::string_view::npos) {
    records_.emplace(*stamp, record.substr(space + 1));
  } else {
    records_.emplace(0, std::nullopt);
  }
}

bool MergedRecord::settled() const {
  const auto rank = static_cast<std::ptrdiff_t>(majority_of(servers_)) - 1;
  return std::next(records_.begin(), rank)->first == latest_possible()->first;
}

MergedRecord::Records::const_iterator MergedRecord::latest_possible() const {
  const auto silent = servers_ - records_.size();
  return std::next(records_.begin(),
                   static_cast<std::ptrdiff_t>(majority_of(servers_) - silent) - 1);
}

}  // namespace dlock::redis
