#include "backends/etcd/replies.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>

#include "core/error.h"
#include "net/stream.h"

namespace dlock::etcd {
namespace {

using Tag = protozero::pbf_tag_type;
using protozero::pbf_wire_type;

constexpr int max_nesting = 4;
constexpr std::size_t max_keys = net::max_reply_bytes / sizeof(KeyValue);
constexpr std::int64_t longest_lease = 9'000'000'000;  // etcd's own limit, in seconds.

void expect(bool sound) {
  if (!sound) {
    throw NoAnswer("the server's reply is not one of etcd's");
  }
}

/// Reads a protobuf message by field number. An absent field is zero or empty.
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] std::int64_t number(Tag tag) const {
    std::int64_t value = 0;
    scan(tag, pbf_wire_type::varint, [&](auto& reader) { value = reader.get_int64(); });
    return value;
  }

  [[nodiscard]] bool flag(Tag tag) const { return number(tag) != 0; }

  [[nodiscard]] std::string_view bytes(Tag tag) const {
    std::string_view value;
    each(tag, [&](std::string_view found) { value = found; });
    return value;
  }

  template <typename Visit>
  void each(Tag tag, Visit visit) const {
    scan(tag, pbf_wire_type::length_delimited, [&](auto& reader) {
      const auto view = reader.get_view();
      visit(std::string_view(view.data(), view.size()));
    });
  }

 private:
  template <typename Read>
  void scan(Tag tag, pbf_wire_type type, Read read) const {
    try {
      for (protozero::pbf_reader reader(bytes_.data(), bytes_.size()); reader.next(tag, type);) {
        read(reader);
      }
    } catch (const protozero::exception&) {
      expect(false);
    }
  }

  std::string_view bytes_;
};

// The field numbers are those of etcd's rpc.proto and kv.proto.

Header header_of(const Message& reply) {
  expect(!reply.bytes(1).empty());
  const Message header(reply.bytes(1));
  return {.cluster = header.number(1),
          .member = header.number(2),
          .revision = header.number(3),
          .term = header.number(4)};
}

KeyValue key_value(std::string_view bytes) {
  const Message fields(bytes);
  return {.key = std::string(fields.bytes(1)),
          .value = std::string(fields.bytes(5)),
          .created = fields.number(2),
          .modified = fields.number(3),
          .lease = LeaseId{fields.number(6)}};
}

void gather_range(const Message& range, TxnReply& reply) {
  constexpr Tag kvs = 2;
  constexpr Tag more = 3;
  reply.more = reply.more || range.flag(more);
  range.each(kvs, [&](std::string_view bytes) {
    expect(reply.keys.size() < max_keys);
    reply.keys.push_back(key_value(bytes));
  });
}

void gather_reads(const Message& txn, int depth, TxnReply& reply) {
  constexpr Tag responses = 3;
  constexpr Tag response_range = 1;
  constexpr Tag response_txn = 4;
  expect(depth <= max_nesting);
  txn.each(responses, [&](std::string_view bytes) {
    const Message response(bytes);
    gather_range(Message(response.bytes(response_range)), reply);
    if (const auto inner = response.bytes(response_txn); !inner.empty()) {
      gather_reads(Message(inner), depth + 1, reply);
    }
  });
}

Seconds lease_length(std::int64_t seconds) {
  return Seconds(std::clamp<std::int64_t>(seconds, 0, longest_lease));
}

}  // namespace

TxnReply TxnReply::decode(std::string_view bytes) {
  const Message fields(bytes);
  TxnReply reply{.header = header_of(fields), .succeeded = fields.flag(2)};
  gather_reads(fields, 0, reply);
  return reply;
}

LeaseReply LeaseReply::decode(std::string_view bytes) {
  const Message fields(bytes);
  return {.header = header_of(fields),
          .lease = LeaseId{fields.number(2)},
          .left = lease_length(fields.number(3)),
          .granted = lease_length(fields.number(4))};
}

WatchReply WatchReply::decode(std::string_view bytes) {
  constexpr Tag created = 3;
  constexpr Tag events = 11;
  constexpr Tag event_kv = 2;
  const Message fields(bytes);
  WatchReply reply{.id = WatchId{fields.number(2)}, .canceled = fields.flag(4)};
  if (fields.flag(created)) {
    reply.quiet_after = header_of(fields).revision;
  }
  fields.each(events, [&](std::string_view event) {
    reply.quiet_after = key_value(Message(event).bytes(event_kv)).modified;
  });
  return reply;
}

LoginReply LoginReply::decode(std::string_view bytes) {
  return {.token = std::string(Message(bytes).bytes(2))};
}

MemberListReply MemberListReply::decode(std::string_view bytes) {
  constexpr Tag members = 2;
  constexpr Tag is_learner = 5;
  MemberListReply reply;
  Message(bytes).each(members, [&](std::string_view member) {
    reply.voters += Message(member).flag(is_learner) ? 0U : 1U;
  });
  return reply;
}

StatusReply StatusReply::decode(std::string_view bytes) {
  const Message fields(bytes);
  return {.header = header_of(fields),
          .version = std::string(fields.bytes(2)),
          .leader = fields.number(4),
          .learner = fields.flag(10)};
}

}  // namespace dlock::etcd
