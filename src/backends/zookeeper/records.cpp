#include "backends/zookeeper/records.h"

#include <utility>
#include <vector>

namespace dlock::zookeeper {
namespace {

std::optional<std::string> live_text(Tree& tree, const Reply& node) {
  auto record = StoredRecord::decode(node.data);
  if (!record || node.stat.modified + record->keep <= tree.now()) {
    return std::nullopt;
  }
  return std::move(record->text);
}

}  // namespace

std::optional<std::string> record_text(Tree& tree, const Request& node) {
  return live_text(tree, tree.await(node));
}

bool store_record(Tree& tree, const Name& name, std::string_view key, const StoredRecord& record,
                  const std::string& claim_path) {
  const std::string latest = tree.layout().records(name);
  const std::string data = record.encode();
  auto write = Step::Kind::create;
  while (true) {
    const auto parents = {tree.send().create(tree.layout().records(), {}, Lifetime::persistent),
                          tree.send().create(latest, {}, Lifetime::persistent)};
    const auto reply = tree.await(tree.send().transact({{Step::Kind::check, claim_path},
                                                        {Step::Kind::set, latest, data},
                                                        {write, child_path(latest, key), data}}));
    for (const auto& parent : parents) {
      tree.await(parent);  // For a refusal.
    }
    if (reply.ok() || reply.failed_step == 0) {
      return reply.ok();
    }
    // Either the record is there already, or a sweep has just removed it or its parent.
    write = reply.status == Status::node_exists ? Step::Kind::set : Step::Kind::create;
  }
}

void remove_old_records(Tree& tree, std::span<const Name> names) {
  std::vector<Request> listings;
  for (const auto& name : names) {
    listings.push_back(tree.send().children(tree.layout().records(name)));
  }
  std::vector<Request> nodes;
  for (const auto& listing : listings) {
    for (const auto& key : tree.await(listing).children) {
      nodes.push_back(tree.send().get(child_path(listing->path, key)));
    }
    // After its children, since it can go only when they have.
    nodes.push_back(tree.send().get(listing->path));
  }
  Request last;
  for (const auto& node : nodes) {
    if (const auto reply = tree.await(node); reply.ok() && !live_text(tree, reply)) {
      last = tree.send().remove(node->path, reply.stat.version);
    }
  }
  if (last) {
    tree.await(last);
  }
}

}  // namespace dlock::zookeeper
