#include "core/queue.h"

#include <algorithm>
#include <utility>

namespace dlock {
namespace {

/// Whether the entry at `index` takes a place of its own, rather than sharing its neighbour's.
bool starts_place(std::span<const Entry> queue, std::size_t index) {
  return index == 0 || queue[index].ticket != queue[index - 1].ticket || !queue[index].claim ||
         !queue[index - 1].claim;
}

bool is_semaphore(const Entry& entry) {
  return entry.claim && entry.claim->mode == Mode::semaphore;
}

}  // namespace

std::size_t count_holders(std::span<const Entry> queue) {
  int places = 0;
  int limit = Claim::no_limit;
  for (std::size_t index = 0; index < queue.size(); ++index) {
    places += starts_place(queue, index) ? 1 : 0;
    limit = std::min(limit, queue[index].limit());
    if (places > limit) {
      return index;
    }
  }
  return queue.size();
}

std::size_t count_places(std::span<const Entry> queue) {
  std::size_t places = 0;
  for (std::size_t index = 0; index < queue.size(); ++index) {
    places += starts_place(queue, index) ? 1U : 0U;
  }
  return places;
}

bool Front::admit(Token ticket) {
  if (!has_room_for(ticket)) {
    return false;
  }
  places_left_ -= std::exchange(last_, ticket) == ticket ? 0 : 1;
  return true;
}

int places_to_read(int limit, int obstacle_limit) {
  // Behind an exclusive claim a reader only needs someone to name as the holder.
  return limit == Claim::no_limit && obstacle_limit == 1 ? 1 : limit;
}

Blockers blockers_of(std::span<const Entry> queue, std::size_t index) {
  auto ahead = queue.first(index);
  if (queue[index].limit() == 1 || ahead.back().limit() == 1) {
    return {{ahead.back()}};
  }
  // A waiting semaphore claim is granted no later than this one, and is then updated with its slot.
  if (is_semaphore(ahead.back()) && !ahead.back().claim->slot &&
      count_holders(ahead) < ahead.size()) {
    return {{ahead.back()}, true};
  }
  // Whatever stands behind them, as many places as its limit keep a claim out.
  Front front(queue[index].limit());
  ahead = {ahead.begin(), std::ranges::find_if_not(ahead, [&](const Entry& entry) {
             return front.admit(entry.ticket);
           })};
  const auto exclusive =
      std::find_if(ahead.rbegin(), ahead.rend(), [](auto& entry) { return entry.limit() == 1; });
  if (exclusive != ahead.rend()) {
    return {{*exclusive}};
  }
  return {{ahead.begin(), ahead.end()}};
}

std::optional<SlotChoice> next_slot(std::span<const Entry> queue) {
  const auto holders = queue.first(count_holders(queue));
  std::vector<bool> taken(holders.size());
  for (std::size_t index = 0; index < holders.size(); ++index) {
    if (!is_semaphore(holders[index])) {
      continue;
    }
    const auto slot = holders[index].claim->slot;
    if (!slot) {
      const auto free = std::find(taken.begin(), taken.end(), false) - taken.begin();
      return SlotChoice{index, static_cast<int>(free)};
    }
    if (static_cast<std::size_t>(*slot) < taken.size()) {
      taken[static_cast<std::size_t>(*slot)] = true;
    }
  }
  return std::nullopt;
}

}  // namespace dlock
