#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/etcd/requests.h"
#include "core/backend.h"

// Which key holds what. No I/O.
//
//   PREFIX NAME/dlock-REVISION-ID      a claim; its create revision is its ticket
//   PREFIX NAME/~FIRST/TICKET/ID       a claim in the shared place of the key NAME/FIRST
//   PREFIX ~records/NAME/KEY           a record
//   PREFIX ~last/NAME                  a copy of the record that was written last
//
// REVISION is one from before the claim was made. It lets a waiter skip the keys behind its own.
//
// Other clients rank every key under NAME/ by its create revision, which cannot be backdated. So
// when a claim is re-entered, its key stays as the *anchor* of the place, and the claims move to
// keys of the second kind. dlock itself goes by those, and skips anchors.
namespace dlock::etcd {

inline constexpr std::string_view anchor_value = R"({"v":1,"anchor":true})";

/// Null if it is not there.
const KeyValue* find_key(std::span<const KeyValue> keys, std::string_view key);

/// A claim's keys as they were read. Until its place is shared, both are the same.
struct Sighting {
  KeyValue place;
  KeyValue claim;

  [[nodiscard]] bool shared() const { return place.key != claim.key; }
};

/// Where a claim is, and where it goes if its place comes to be shared.
struct Seat {
  std::string lock;   // How all of the lock's keys begin.
  std::string first;  // The rest of the key of the claim that took the place.
  std::string id;     // The same as `first` for that claim.
  Token ticket;       // Zero until it is known.

  /// For a new claim. The store has already reached the revision `known`.
  static Seat at_end(const std::string& lock, const ClaimId& claim, Revision known);

  /// For any key of the lock, another client's too. `created` counts unless the key has a ticket.
  static Seat of(const std::string& lock, std::string_view key, Revision created);

  [[nodiscard]] std::string place_key() const { return lock + first; }
  [[nodiscard]] std::string shared_key() const;

  /// Every shared_key() of this place.
  [[nodiscard]] KeyRange sharers() const;

  /// The reads that find() needs.
  [[nodiscard]] std::vector<Op> reads() const;

  /// The reads that find() and view_of() need.
  [[nodiscard]] std::vector<Op> view_reads(Witness witness) const;

  /// Empty if the claim has gone, or the anchor without which other clients are not kept out.
  [[nodiscard]] std::optional<Sighting> find(std::span<const KeyValue> keys) const;
};

/// The claims among the keys of one lock, in the order of its queue.
std::vector<const KeyValue*> in_order_of_service(const std::string& lock,
                                                 std::span<const KeyValue> keys);

/// With its claim, if it has a readable one.
Entry entry_of(const std::string& lock, const KeyValue& stored);

/// The lock as the claim in `own` sees it.
View view_of(const std::string& lock, std::span<const KeyValue> keys, const Sighting& own);

class Layout {
 public:
  explicit Layout(std::string prefix) : prefix_(std::move(prefix)) {}

  /// How the keys of that lock's claims begin.
  [[nodiscard]] std::string lock(const Name& name) const;

  /// The claims on all names that start with `name_prefix`, and perhaps other keys.
  [[nodiscard]] KeyRange locks(std::string_view name_prefix) const;

  /// The lock in whose queue `key` stands, if any.
  [[nodiscard]] std::optional<Name> name_in(std::string_view key) const;

  [[nodiscard]] std::string record(const Name& name, std::string_view key) const;
  [[nodiscard]] std::string last_record(const Name& name) const;

 private:
  std::string prefix_;
};

}  // namespace dlock::etcd
