#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/etcd/types.h"

// The replies of etcd's API, decoded. No I/O. Each decode() throws NoAnswer on malformed bytes.
namespace dlock::etcd {

struct Header {
  std::int64_t cluster = 0;
  std::int64_t member = 0;
  Revision revision = 0;
  std::int64_t term = 0;  // Rises with each election.
};

struct TxnReply {
  Header header;
  bool succeeded = false;      // The conditions held.
  std::vector<KeyValue> keys;  // What its reads found, nested ones too, in their order.
  bool more = false;           // A read stopped at its limit.

  static TxnReply decode(std::string_view bytes);
};

/// For a grant, a keep-alive or a question about the time to live.
struct LeaseReply {
  Header header;
  LeaseId lease = LeaseId::none;
  Seconds left{};     // Rounded down. Zero for a lease that has gone.
  Seconds granted{};  // Only in answer to the question.

  static LeaseReply decode(std::string_view bytes);
};

struct WatchReply {
  WatchId id{};
  bool canceled = false;

  /// The revision at which the watch started, or that of its last event here; otherwise zero.
  Revision quiet_after = 0;

  static WatchReply decode(std::string_view bytes);
};

struct LoginReply {
  std::string token;

  static LoginReply decode(std::string_view bytes);
};

struct MemberListReply {
  std::size_t voters = 0;

  static MemberListReply decode(std::string_view bytes);
};

struct StatusReply {
  Header header;
  std::string version;
  std::int64_t leader = 0;
  bool learner = false;

  static StatusReply decode(std::string_view bytes);
};

}  // namespace dlock::etcd
