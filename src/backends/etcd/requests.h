#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/etcd/types.h"

// The requests of etcd's API (etcdserverpb), encoded. No I/O.
namespace dlock::etcd {

struct Request {
  std::string_view method;
  std::string body;
  bool writes = false;  // It can change keys.
};

/// The keys from `first` up to, but without, `end`. With no `end`, only `first`.
struct KeyRange {
  std::string first;
  std::string end;

  /// `prefix` ends in an ASCII character.
  static KeyRange starting_with(const std::string& prefix);
};

struct Condition {
  std::string encoded;
};

Condition is_empty(const KeyRange& keys);
Condition was_created_at(std::string_view key, Revision revision);
Condition is_unchanged(std::string_view key, Revision modified);
Condition has_value(std::string_view key, std::string_view value);

struct Op {
  std::string encoded;
};

/// Who vouches for a read. One member answers sooner, but may lag.
enum class Witness { quorum, member };

/// Zero stands for no limit.
struct ReadOptions {
  std::int64_t count = 0;
  Revision created_by = 0;
  Witness witness = Witness::quorum;
};

/// For conditions or operations: half of what etcd allows by default (--max-txn-ops).
inline constexpr std::size_t most_txn_parts = 64;

/// Takes effect at one instant. All conditions, those of nested transactions too, are tested
/// before any operation.
struct Txn {
  std::vector<Condition> when;
  std::vector<Op> then;
  std::vector<Op> otherwise;
};

Op get(const KeyRange& keys, ReadOptions options = {});
Op put(std::string_view key, std::string_view value, LeaseId lease);
Op put_keeping_lease(std::string_view key, std::string_view value);
Op erase(std::string_view key);
Op nested(const Txn& txn);

/// It needs no commit. A quorum vouches for it unless all of its reads do without.
Request read_request(const Txn& reads);
Request commit_request(const Txn& txn);
Request grant_request(Seconds ttl);
Request keep_alive_request(LeaseId lease);
Request time_to_live_request(LeaseId lease);
Request revoke_request(LeaseId lease);
Request login_request(std::string_view user, std::string_view password);
Request member_list_request();
Request status_request();

inline constexpr std::string_view watch_method = "/etcdserverpb.Watch/Watch";

/// Messages for a stream of `watch_method`. A watch starts at the member's current revision.
std::string start_watch_message(WatchId id, std::string_view key);
std::string cancel_watch_message(WatchId id);

}  // namespace dlock::etcd
