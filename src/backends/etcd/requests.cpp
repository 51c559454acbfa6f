#include "backends/etcd/requests.h"

#include <protozero/pbf_writer.hpp>

namespace dlock::etcd {
namespace {

using Tag = protozero::pbf_tag_type;

constexpr std::string_view txn_method = "/etcdserverpb.KV/Txn";

/// A protobuf message, built field by field.
class Message {
 public:
  template <typename Number>
  Message& number(Tag tag, Number value) {
    protozero::pbf_writer(encoded_).add_int64(tag, static_cast<std::int64_t>(value));
    return *this;
  }

  Message& bytes(Tag tag, std::string_view value) {
    // To etcd the empty end of a range is not the same as none.
    if (!value.empty()) {
      protozero::pbf_writer(encoded_).add_bytes(tag, value.data(), value.size());
    }
    return *this;
  }

  template <typename Part>
  Message& each(Tag tag, const std::vector<Part>& parts) {
    for (const auto& part : parts) {
      bytes(tag, part.encoded);
    }
    return *this;
  }

  std::string take() { return std::move(encoded_); }

 private:
  std::string encoded_;
};

// The field numbers are those of etcd's rpc.proto.

enum class Target { created = 1, modified = 2, value = 3 };

/// The start of a test for equality.
Message compare(Target target, std::string_view key) {
  constexpr Tag target_tag = 2;
  constexpr Tag key_tag = 3;
  return std::move(Message().number(target_tag, target).bytes(key_tag, key));
}

Message compare_created(std::string_view key, Revision revision) {
  constexpr Tag create_revision = 5;
  return std::move(compare(Target::created, key).number(create_revision, revision));
}

enum class OpKind : Tag { range = 1, put = 2, delete_range = 3, txn = 4 };

Op op(OpKind kind, std::string_view request) {
  return {Message().bytes(static_cast<Tag>(kind), request).take()};
}

Message key_and_value(std::string_view key, std::string_view value) {
  return std::move(Message().bytes(1, key).bytes(2, value));
}

std::string encode(const Txn& txn) {
  return Message().each(1, txn.when).each(2, txn.then).each(3, txn.otherwise).take();
}

template <typename Number>
std::string one_number(Number value) {
  return Message().number(1, value).take();
}

}  // namespace

KeyRange KeyRange::starting_with(const std::string& prefix) {
  KeyRange range{prefix, prefix};
  ++range.end.back();
  return range;
}

Condition is_empty(const KeyRange& keys) {
  constexpr Tag range_end = 64;
  return {compare_created(keys.first, 0).bytes(range_end, keys.end).take()};
}

Condition was_created_at(std::string_view key, Revision revision) {
  return {compare_created(key, revision).take()};
}

Condition is_unchanged(std::string_view key, Revision modified) {
  constexpr Tag mod_revision = 6;
  return {compare(Target::modified, key).number(mod_revision, modified).take()};
}

Condition has_value(std::string_view key, std::string_view value) {
  constexpr Tag value_tag = 7;
  return {compare(Target::value, key).bytes(value_tag, value).take()};
}

Op get(const KeyRange& keys, ReadOptions options) {
  constexpr Tag limit = 3;
  constexpr Tag serializable = 7;
  constexpr Tag max_create_revision = 13;
  Message range;
  range.bytes(1, keys.first).bytes(2, keys.end);
  range.number(limit, options.count).number(max_create_revision, options.created_by);
  range.number(serializable, options.witness == Witness::member);
  return op(OpKind::range, range.take());
}

Op put(std::string_view key, std::string_view value, LeaseId lease) {
  constexpr Tag lease_tag = 3;
  return op(OpKind::put, key_and_value(key, value).number(lease_tag, lease).take());
}

Op put_keeping_lease(std::string_view key, std::string_view value) {
  constexpr Tag ignore_lease = 6;
  return op(OpKind::put, key_and_value(key, value).number(ignore_lease, true).take());
}

Op erase(std::string_view key) {
  return op(OpKind::delete_range, Message().bytes(1, key).take());
}

Op nested(const Txn& txn) {
  return op(OpKind::txn, encode(txn));
}

Request read_request(const Txn& reads) {
  return {txn_method, encode(reads)};
}

Request commit_request(const Txn& txn) {
  return {.method = txn_method, .body = encode(txn), .writes = true};
}

Request grant_request(Seconds ttl) {
  return {"/etcdserverpb.Lease/LeaseGrant", one_number(ttl.count())};
}

Request keep_alive_request(LeaseId lease) {
  return {"/etcdserverpb.Lease/LeaseKeepAlive", one_number(lease)};
}

Request time_to_live_request(LeaseId lease) {
  return {"/etcdserverpb.Lease/LeaseTimeToLive", one_number(lease)};
}

Request revoke_request(LeaseId lease) {
  return {"/etcdserverpb.Lease/LeaseRevoke", one_number(lease)};
}

Request login_request(std::string_view user, std::string_view password) {
  return {"/etcdserverpb.Auth/Authenticate", Message().bytes(1, user).bytes(2, password).take()};
}

Request member_list_request() {
  return {"/etcdserverpb.Cluster/MemberList"};
}

Request status_request() {
  return {"/etcdserverpb.Maintenance/Status"};
}

std::string start_watch_message(WatchId id, std::string_view key) {
  constexpr Tag create_request = 1;
  constexpr Tag watch_id = 7;
  return Message()
      .bytes(create_request, Message().bytes(1, key).number(watch_id, id).take())
      .take();
}

std::string cancel_watch_message(WatchId id) {
  constexpr Tag cancel_request = 2;
  return Message().bytes(cancel_request, one_number(id)).take();
}

}  // namespace dlock::etcd
