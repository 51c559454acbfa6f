#include "backends/etcd/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "core/text.h"

namespace dlock::etcd {
namespace {

// It sorts after every character of an encoded name or an id, and is not one of them.
constexpr char apart = '~';

/// Sorts as `revision` does.
std::string stamp(Revision revision) {
  return fmt::format("dlock-{:016}", revision);
}

Entry unread_entry(const std::string& lock, const KeyValue& stored) {
  return {.key = stored.key,
          .ticket = Seat::of(lock, stored.key, stored.created).ticket,
          .version = stored.modified};
}

}  // namespace

const KeyValue* find_key(std::span<const KeyValue> keys, std::string_view key) {
  const auto found = std::ranges::find(keys, key, &KeyValue::key);
  return found == keys.end() ? nullptr : &*found;
}

Seat Seat::at_end(const std::string& lock, const ClaimId& claim, Revision known) {
  const auto rest = stamp(known) + '-' + claim.text();
  return {lock, rest, rest};
}

Seat Seat::of(const std::string& lock, std::string_view key, Revision created) {
  const auto rest = key.substr(std::min(lock.size(), key.size()));
  if (rest.starts_with(apart)) {
    const auto parts = split(rest.substr(1), '/');
    if (const auto ticket = parts.size() == 3 ? Token::parse(parts[1]) : std::nullopt) {
      Seat shared{lock, std::string(parts[0]), std::string(parts[2]), *ticket};
      if (shared.shared_key() == key) {
        return shared;
      }
    }
  }
  return {lock, std::string(rest), std::string(rest), Token{created}};
}

std::string Seat::shared_key() const {
  return sharers().first + id;
}

KeyRange Seat::sharers() const {
  return KeyRange::starting_with(fmt::format("{}{}{}/{}/", lock, apart, first, ticket.value));
}

std::vector<Op> Seat::reads() const {
  return {get({place_key()}), get({shared_key()})};
}

std::vector<Op> Seat::view_reads(Witness witness) const {
  // etcd loads every key in a range before it filters them, so the stamps of later waiters are
  // left out. A claim in a shared place can be of any age.
  const ReadOptions no_later{.created_by = ticket.value, .witness = witness};
  return {get({lock, lock + stamp(ticket.value)}, no_later),
          get({lock + stamp(Token::max), lock + apart}, no_later),
          get({lock + apart, KeyRange::starting_with(lock).end}, {.witness = witness})};
}

std::optional<Sighting> Seat::find(std::span<const KeyValue> keys) const {
  const auto* place = find_key(keys, place_key());
  if (place == nullptr || place->created != ticket.value) {
    return std::nullopt;
  }
  const bool alone = id == first && place->value != anchor_value;
  const auto* claim = alone ? place : find_key(keys, shared_key());
  return claim == nullptr ? std::nullopt : std::optional(Sighting{*place, *claim});
}

std::vector<const KeyValue*> in_order_of_service(const std::string& lock,
                                                 std::span<const KeyValue> keys) {
  // Within a place, the claim that took it is first, though it moved when the second came.
  using Rank = std::tuple<Revision, bool, Revision, const KeyValue*>;
  std::vector<Rank> ranks;
  for (const auto& stored : keys) {
    if (stored.value != anchor_value) {
      const auto seat = Seat::of(lock, stored.key, stored.created);
      ranks.emplace_back(seat.ticket.value, seat.id != seat.first, stored.created, &stored);
    }
  }
  std::sort(ranks.begin(), ranks.end());
  std::vector<const KeyValue*> ordered;
  ordered.reserve(ranks.size());
  for (const auto& rank : ranks) {
    ordered.push_back(std::get<const KeyValue*>(rank));
  }
  return ordered;
}

Entry entry_of(const std::string& lock, const KeyValue& stored) {
  auto entry = unread_entry(lock, stored);
  entry.claim = Claim::decode(stored.value);
  return entry;
}

View view_of(const std::string& lock, std::span<const KeyValue> keys, const Sighting& own) {
  auto ahead = in_order_of_service(lock, keys);
  ahead.erase(std::find(ahead.begin(), ahead.end(), find_key(keys, own.claim.key)), ahead.end());
  auto last = entry_of(lock, own.claim);
  // Decoding would be most of the cost of a long queue.
  const auto nearest = std::find_if(ahead.rbegin(), ahead.rend(), [&](const KeyValue* stored) {
    return last.limit() != Claim::no_limit || !Claim::is_shared(stored->value);
  });
  const auto obstacle =
      nearest == ahead.rend() ? std::nullopt : std::optional(entry_of(lock, **nearest));
  const int places = obstacle ? places_to_read(last.limit(), obstacle->limit()) : 0;
  Front front(own.shared() ? Claim::no_limit : places);
  View view;
  view.queue.reserve(ahead.size() + 1);
  for (auto stored = ahead.begin(); stored != ahead.end(); ++stored) {
    auto entry = unread_entry(lock, **stored);
    entry.unread_but_shared = stored >= nearest.base();
    const bool in_front = front.admit(entry.ticket);
    if (obstacle && stored + 1 == nearest.base()) {
      view.queue.push_back(*obstacle);
    } else {
      view.queue.push_back(in_front ? entry_of(lock, **stored) : std::move(entry));
    }
  }
  view.queue.push_back(std::move(last));
  return view;
}

std::string Layout::lock(const Name& name) const {
  return prefix_ + name.encoded() + '/';
}

KeyRange Layout::locks(std::string_view name_prefix) const {
  const auto start = prefix_ + encoded_prefix(name_prefix);
  // etcd takes no empty key.
  return {start + '\0', start + apart};
}

std::optional<Name> Layout::name_in(std::string_view key) const {
  const auto end = key.find('/', prefix_.size());
  if (!key.starts_with(prefix_) || end == std::string_view::npos) {
    return std::nullopt;
  }
  return Name::from_encoded(key.substr(prefix_.size(), end - prefix_.size()));
}

std::string Layout::record(const Name& name, std::string_view key) const {
  return fmt::format("{}{}records/{}/{}", prefix_, apart, name.encoded(), key);
}

std::string Layout::last_record(const Name& name) const {
  return fmt::format("{}{}last/{}", prefix_, apart, name.encoded());
}

}  // namespace dlock::etcd
