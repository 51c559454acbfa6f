#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/claim.h"

namespace dlock {

/// A claim as it was read from a store.
struct Entry {
  std::string key;  // The backend's handle for it, unique within the lock.
  Token ticket;
  std::int64_t version = 0;    // The backend's; differs after every update().
  std::optional<Claim> claim;  // Empty if it is another client's, or unreadable: it then excludes.
  std::optional<Millis> expires_in;
  bool unread_but_shared = false;  // Only in a View.
  bool in_doubt = false;  // Whether it is still there depends on servers that give no answer.

  [[nodiscard]] int limit() const {
    return claim ? claim->limit : unread_but_shared ? Claim::no_limit : 1;
  }
};

/// Live claims in order of service. Claims that re-enter one another have one ticket and are
/// neighbours; together they take one place.
using Queue = std::vector<Entry>;

/// The rule behind every kind of lock: a claim holds when fewer places are ahead of it than the
/// smallest limit among it and them. So the holders are the first entries; this counts them.
std::size_t count_holders(std::span<const Entry> queue);

/// How many places `queue` fills.
std::size_t count_places(std::span<const Entry> queue);

/// Tells which entries are in a queue's first places, given each one's ticket in turn.
class Front {
 public:
  explicit Front(int places) : places_left_(places) {}

  /// Whether an entry with this ticket would be.
  [[nodiscard]] bool has_room_for(Token ticket) const {
    return places_left_ > 0 || ticket == last_;
  }

  /// The same, and counts it.
  bool admit(Token ticket);

 private:
  int places_left_;
  std::optional<Token> last_;
};

/// How many first places the View of a claim with `limit` needs. `obstacle_limit` is that of the
/// nearest entry ahead that it does not share with. If there is no such entry, it needs none.
int places_to_read(int limit, int obstacle_limit);

/// What a waiter sleeps on. It cannot be granted until one of `entries` goes or, with
/// `or_updated`, is updated.
struct Blockers {
  std::vector<Entry> entries;
  bool or_updated = false;
};

/// For the waiter at `index`. Chosen so that a release wakes hardly more than those it lets in,
/// and from the entries that its View must have read.
Blockers blockers_of(std::span<const Entry> queue, std::size_t index);

struct SlotChoice {
  std::size_t index;
  int slot;
};

/// The first semaphore holder that has no slot yet, and the slot that it must get. Slots are
/// given in queue order and never change, so whoever works this out may write it.
std::optional<SlotChoice> next_slot(std::span<const Entry> queue);

}  // namespace dlock
