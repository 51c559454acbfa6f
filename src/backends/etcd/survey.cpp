#include "backends/etcd/survey.h"

#include <map>
#include <utility>
#include <vector>

namespace dlock::etcd {
namespace {

constexpr std::int64_t keys_per_page = 1000;

struct StoredLock {
  Name name;
  std::vector<KeyValue> keys;
};

/// What is not among a lock's keys.
struct Details {
  std::map<LeaseId, Millis> time_left;
  std::map<std::string, std::string> records;  // By key.
};

template <typename Map>
std::optional<typename Map::mapped_type> value_at(const Map& map,
                                                  const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

Details fetch_details(Client& client, const Layout& layout, const std::vector<StoredLock>& locks,
                      Deadline deadline) {
  Details details;
  std::vector<Request> requests;
  std::vector<Op> records;
  for (const auto& lock : locks) {
    records.push_back(get({layout.last_record(lock.name)}));
    if (records.size() == most_txn_parts || &lock == &locks.back()) {
      requests.push_back(read_request({.then = std::exchange(records, {})}));
    }
    for (const auto& stored : lock.keys) {
      details.time_left.try_emplace(stored.lease);
    }
  }
  const auto txns = requests.size();
  details.time_left.erase(LeaseId::none);
  for (const auto& lease : details.time_left) {
    requests.push_back(time_to_live_request(lease.first));
  }

  const auto replies = client.ask(requests, deadline);
  for (const auto& reply : std::span(replies).first(txns)) {
    for (auto& record : TxnReply::decode(reply.body).keys) {
      details.records.emplace(std::move(record.key), std::move(record.value));
    }
  }
  for (const auto& reply : std::span(replies).subspan(txns)) {
    if (judge(reply.status) == Verdict::done) {
      const auto lease = LeaseReply::decode(reply.body);
      details.time_left[lease.lease] = lease.left;
    }
  }
  return details;
}

std::vector<LockState> describe(Client& client, const Layout& layout,
                                const std::vector<StoredLock>& locks, Deadline deadline) {
  if (locks.empty()) {
    return {};
  }
  const auto details = fetch_details(client, layout, locks, deadline);
  std::vector<LockState> states;
  for (const auto& [name, keys] : locks) {
    LockState state{name, {}, value_at(details.records, layout.last_record(name))};
    const auto lock = layout.lock(name);
    for (const auto* stored : in_order_of_service(lock, keys)) {
      state.queue.push_back(entry_of(lock, *stored));
      state.queue.back().expires_in = value_at(details.time_left, stored->lease);
    }
    states.push_back(std::move(state));
  }
  return states;
}

std::vector<KeyValue> keys_of(Client& client, const std::string& lock, Deadline deadline) {
  return client.read({get(KeyRange::starting_with(lock))}, deadline).keys;
}

std::vector<StoredLock> group_by_lock(const Layout& layout, std::vector<KeyValue> keys) {
  std::vector<StoredLock> locks;
  for (auto& stored : keys) {
    if (auto name = layout.name_in(stored.key)) {
      if (locks.empty() || locks.back().name != *name) {
        locks.push_back({std::move(*name)});
      }
      locks.back().keys.push_back(std::move(stored));
    }
  }
  return locks;
}

}  // namespace

LockState read_lock(Client& client, const Layout& layout, const Name& name, Deadline deadline) {
  const std::vector<StoredLock> lock{{name, keys_of(client, layout.lock(name), deadline)}};
  return std::move(describe(client, layout, lock, deadline).front());
}

ListPage list_locks(Client& client, const Layout& layout, std::string_view prefix,
                    std::string_view cursor, Deadline deadline) {
  auto range = layout.locks(prefix);
  if (!cursor.empty()) {
    range.first = cursor;
  }
  auto reply = client.read({get(range, {.count = keys_per_page})}, deadline);
  ListPage page;
  std::optional<Name> cut_off;
  if (reply.more && !reply.keys.empty()) {
    page.next = reply.keys.back().key + '\0';
    cut_off = layout.name_in(reply.keys.back().key);
  }
  auto locks = group_by_lock(layout, std::move(reply.keys));
  // A lock that the page may have cut in two starts the next page, unless it fills this one.
  if (cut_off && locks.size() > 1) {
    page.next = layout.lock(*cut_off);
    locks.pop_back();
  } else if (cut_off) {
    page.next = KeyRange::starting_with(layout.lock(*cut_off)).end;
    locks.back().keys = keys_of(client, layout.lock(*cut_off), deadline);
  }
  page.locks = describe(client, layout, locks, deadline);
  return page;
}

}  // namespace dlock::etcd
