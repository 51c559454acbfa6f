#include "backends/zookeeper/backend.h"

#include <algorithm>

#include "backends/zookeeper/inspect.h"
#include "backends/zookeeper/records.h"
#include "backends/zookeeper/scan.h"
#include "backends/zookeeper/session.h"

namespace dlock::zookeeper {
namespace {

constexpr std::ptrdiff_t locks_per_page = 500;

void check_options(const Url& url) {
  if (url.scheme.ends_with('s') || url.option("ca") || url.option("cert") || url.option("key")) {
    throw usage_error(
        "dlock cannot use TLS with ZooKeeper: the client library, as Debian builds it, has none",
        "reach the servers through a TLS tunnel on this host, or use etcds://");
  }
  url.allow_options({"prefix", "style"});
}

std::vector<LockState> read_locks(Tree& tree, std::span<const Name> names) {
  std::vector<Request> records;
  for (const auto& name : names) {
    records.push_back(tree.send().get(tree.layout().records(name)));
  }
  auto queues = scan_all(tree, names);
  std::vector<LockState> locks;
  for (std::size_t index = 0; index < names.size(); ++index) {
    locks.push_back({names[index], std::move(queues[index]), record_text(tree, records[index])});
  }
  return locks;
}

class ZooKeeperBackend final : public Session {
 public:
  explicit ZooKeeperBackend(const BackendConfig& config) : Session(config), config_(config) {}

  LockState read(const Name& name, Deadline deadline) override {
    auto tree = up_to_date(deadline);
    // A missing node is missing for anyone, so a wrong password would make any lock look free.
    const auto root = tree.send().get(layout().root());
    auto locks = read_locks(tree, {&name, 1});
    tree.await(root);
    return std::move(locks.front());
  }

  ListPage list(std::string_view prefix, std::string_view cursor, Deadline deadline) override {
    auto tree = up_to_date(deadline);
    // The server cannot page a listing, so later pages reuse the first one's.
    if (cursor.empty() || listed_.empty()) {
      listed_ = tree.lock_names();
      std::sort(listed_.begin(), listed_.end());
    }
    const auto first = std::ranges::lower_bound(listed_, std::max(prefix, cursor), {}, &Name::text);
    const auto end = std::partition_point(
        first, listed_.end(), [&](const Name& name) { return name.text().starts_with(prefix); });
    const auto last = first + std::min(end - first, locks_per_page);
    return {read_locks(tree, {first, last}),
            last == end ? std::nullopt : std::optional(last->text())};
  }

  bool update(const Name& name, const Entry& entry, const Claim& claim,
              Deadline deadline) override {
    const auto path = layout().claim(name, entry.key);
    StoredClaim updated{claim};
    updated.claim.stands_at = entry.claim ? entry.claim->stands_at : std::nullopt;
    if (is_detached(entry.key)) {
      auto tree = up_to_date(deadline);
      const auto node = tree.await(tree.send().get(path));
      const auto stored = StoredClaim::decode(node.data);
      if (!stored) {
        return false;
      }
      updated.until = stored->expiry(node.stat.modified);
    }
    auto tree = connected(deadline);
    const auto version = static_cast<std::int32_t>(entry.version);
    return tree.await(tree.send().set(path, updated.encode(), version)).ok();
  }

  bool extend(const Name& name, const Entry& entry, Deadline deadline) override {
    const auto path = layout().claim(name, entry.key);
    while (true) {
      auto tree = up_to_date(deadline);
      const auto asked = tree.send().get(path);
      const ServerTime now = tree.now();
      const auto node = tree.await(asked);
      const auto stored = StoredClaim::decode(node.data);
      if (!stored || !is_detached(entry.key) || stored->expiry(node.stat.modified) <= now) {
        return false;
      }
      const auto data = StoredClaim{stored->claim}.encode();
      if (tree.await(tree.send().set(path, data, node.stat.version)).ok()) {
        return true;
      }
    }
  }

  bool remove(const Name& name, const Entry& entry, Deadline deadline) override {
    auto tree = connected(deadline);
    const auto reply = tree.await(tree.send().remove(layout().claim(name, entry.key), any_version));
    if (reply.status == Status::not_empty) {
      throw Error(Error::Kind::unavailable, "the claim's node has children of its own",
                  "another program uses this path; remove it with zkCli.sh deleteall");
    }
    return reply.ok();
  }

  std::optional<std::string> read_record(const Name& name, std::string_view key,
                                         Deadline deadline) override {
    auto tree = up_to_date(deadline);
    return record_text(tree, tree.send().get(child_path(layout().records(name), key)));
  }

  Inspection inspect(Deadline deadline) override {
    connection().connect_anyhow(deadline);
    return inspect_servers(config_.url.endpoints(default_port), config_.ttl, connection().link(),
                           deadline);
  }

 private:
  Tree connected(Deadline deadline) {
    connection().connect_anyhow(deadline);
    return {connection(), layout(), deadline};
  }

  /// For reads, which a follower otherwise answers from a copy that may lag.
  Tree up_to_date(Deadline deadline) {
    auto tree = connected(deadline);
    tree.send().sync();
    return tree;
  }

  BackendConfig config_;
  std::vector<Name> listed_;  // Sorted.
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  check_options(config.url);
  return std::make_unique<ZooKeeperBackend>(config);
}

}  // namespace dlock::zookeeper
