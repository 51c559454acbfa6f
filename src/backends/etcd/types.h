#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace dlock::etcd {

/// etcd grants leases in whole seconds.
using Seconds = std::chrono::seconds;

/// The store's logical clock: each transaction that changes a key adds one.
using Revision = std::int64_t;

enum class LeaseId : std::int64_t { none = 0 };

/// The client's own number for one watch on a stream.
enum class WatchId : std::int64_t {};

struct KeyValue {
  std::string key;
  std::string value;
  Revision created = 0;
  Revision modified = 0;
  LeaseId lease = LeaseId::none;
};

}  // namespace dlock::etcd
