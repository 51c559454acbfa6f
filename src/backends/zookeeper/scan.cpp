#include "backends/zookeeper/scan.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace dlock::zookeeper {
namespace {

// After so many listings, newcomers are left out, so that a busy lock cannot keep a scan going.
constexpr int listings_with_newcomers = 3;

int depth_of(const Entry& entry) {
  return entry.claim ? entry.claim->depth : 0;
}

}  // namespace

Scan::Scan(Tree& tree, Name name) : tree_(tree), name_(std::move(name)) {
  ask_for_keys();
}

std::vector<std::string> Scan::keys_of(const ClaimId& id) {
  take_keys();
  std::vector<std::string> keys;
  for (const auto& child : children_) {
    if (belongs_to(child.key, id)) {
      keys.push_back(child.key);
    }
  }
  return keys;
}

void Scan::focus(const std::string& key, int limit, std::optional<Reply> node) {
  focus_ = Child{sequence_of(key).value(), key};
  horizon_ = focus_->sequence;
  limit_ = limit;
  std::erase_if(children_, [&](const Child& child) { return child.sequence > horizon_; });
  if (node) {
    take_node(key, *node);
  } else {
    reading_.emplace(key, tree_.send().get(tree_.layout().claim(name_, key)));
  }
}

void Scan::finish(std::span<Scan> scans) {
  std::vector<Scan*> open;
  for (auto& scan : scans) {
    open.push_back(&scan);
  }
  const auto close_complete = [&] {
    std::erase_if(open, [](const Scan* scan) { return scan->complete_; });
  };
  for (close_complete(); !open.empty(); close_complete()) {
    for (const auto step : {&Scan::take_keys, &Scan::ask_for_nodes, &Scan::take_nodes}) {
      for (auto* scan : open) {
        (scan->*step)();
      }
    }
    for (auto* scan : open) {
      scan->remove_expired();
      if (!scan->complete_) {
        scan->ask_for_keys();
      }
    }
  }
}

Queue Scan::queue() {
  finish({this, 1});
  Queue queue;
  queue.reserve(children_.size());
  for (auto child = children_.begin(); child != children_.end();) {
    const auto first = child;
    for (; child != children_.end() && child->sequence == first->sequence; ++child) {
      queue.push_back(entry_for(*child));
    }
    // Within one place, the outermost claim comes first.
    if (const auto claims = child - first; claims > 1) {
      std::ranges::stable_sort(queue.end() - claims, queue.end(), {}, depth_of);
    }
  }
  if (focus_) {
    const auto own = std::ranges::find(queue, focus_->key, &Entry::key);
    queue.erase(own == queue.end() ? queue.begin() : own + 1, queue.end());
  }
  return queue;
}

void Scan::ask_for_keys() {
  listing_ = tree_.send().children(tree_.layout().lock(name_));
}

void Scan::take_keys() {
  if (!listing_) {
    return;
  }
  children_.clear();
  for (auto& key : tree_.await(std::exchange(listing_, {})).children) {
    if (const auto sequence = sequence_of(key); sequence && (!horizon_ || sequence <= horizon_)) {
      children_.push_back({*sequence, std::move(key)});
    }
  }
  std::ranges::sort(children_, {},
                    [](const Child& one) { return std::tie(one.sequence, one.key); });
  if (++listings_ == listings_with_newcomers && !horizon_ && !children_.empty()) {
    horizon_ = children_.back().sequence;
  }
}

void Scan::ask_for_nodes() {
  for (const auto& key : unread_keys()) {
    if (!reading_.contains(key)) {
      reading_.emplace(key, tree_.send().get(tree_.layout().claim(name_, key)));
    }
  }
}

void Scan::take_nodes() {
  for (const auto& [key, request] : std::exchange(reading_, {})) {
    take_node(key, tree_.await(request));
  }
  complete_ = unread_keys().empty();
}

void Scan::take_node(const std::string& key, const Reply& reply) {
  if (!reply.ok()) {
    return;
  }
  Node node{reply.stat, StoredClaim::decode(reply.data)};
  if (node.stored && is_detached(key) && !node.stat.ephemeral) {
    node.expiry = node.stored->expiry(node.stat.modified);
  }
  nodes_.emplace(key, std::move(node));
}

void Scan::remove_expired() {
  std::erase_if(nodes_, [&](const auto& keyed) {
    const Node& node = keyed.second;
    if (!node.expiry || *node.expiry > tree_.now()) {
      return false;
    }
    // The version spares a claim that was extended since it was read. The next listing tells.
    tree_.await(tree_.send().remove(tree_.layout().claim(name_, keyed.first), node.stat.version));
    complete_ = false;
    return true;
  });
}

/// Of the nodes that the result needs: all of them, or with a focus those of a View. Detached ones
/// are always read, since no one else may be there to remove them when they expire.
std::vector<std::string> Scan::unread_keys() const {
  const Child* obstacle = nearest_obstacle();
  Front front(front_places(obstacle));
  std::vector<std::string> keys;
  for (const auto& child : children_) {
    // Claims of one place have one sequence number, as they have one ticket.
    const bool needed = front.admit(Token{child.sequence}) || child.sequence == focus_->sequence ||
                        (obstacle != nullptr && child.sequence == obstacle->sequence) ||
                        is_detached(child.key);
    if (needed && !nodes_.contains(child.key)) {
      keys.push_back(child.key);
    }
  }
  return keys;
}

/// The last child ahead of the focus, other than those that it is known to share with.
const Scan::Child* Scan::nearest_obstacle() const {
  const auto found = std::find_if(children_.rbegin(), children_.rend(), [&](const Child& child) {
    return focus_ && child.sequence < focus_->sequence && !is_known_to_share(child);
  });
  return found == children_.rend() ? nullptr : &*found;
}

bool Scan::is_known_to_share(const Child& child) const {
  if (limit_ != Claim::no_limit) {
    return false;
  }
  return is_detached(child.key) ? limit_of(child) == Claim::no_limit : shows_shared(child.key);
}

int Scan::front_places(const Child* obstacle) const {
  if (!focus_) {
    return Claim::no_limit;
  }
  return obstacle == nullptr ? 0 : places_to_read(limit_, limit_of(*obstacle));
}

/// A node that is still unread counts as exclusive.
int Scan::limit_of(const Child& child) const {
  const auto found = nodes_.find(child.key);
  return found != nodes_.end() && found->second.stored ? found->second.stored->claim.limit : 1;
}

Entry Scan::entry_for(const Child& child) const {
  const auto found = nodes_.find(child.key);
  if (found == nodes_.end()) {
    return {.key = child.key,
            .unread_but_shared = limit_ == Claim::no_limit && shows_shared(child.key)};
  }
  const Node& node = found->second;
  Entry entry{child.key, Token{node.stat.czxid}, node.stat.version};
  if (node.stored) {
    entry.claim = node.stored->claim;
    entry.ticket = entry.claim->stands_at.value_or(entry.ticket);
  }
  if (node.expiry) {
    entry.expires_in = *node.expiry - tree_.now();
  }
  return entry;
}

std::vector<Queue> scan_all(Tree& tree, std::span<const Name> names) {
  std::vector<Scan> scans;
  scans.reserve(names.size());
  for (const auto& name : names) {
    scans.emplace_back(tree, name);
  }
  Scan::finish(scans);
  std::vector<Queue> queues;
  queues.reserve(scans.size());
  for (auto& scan : scans) {
    queues.push_back(scan.queue());
  }
  return queues;
}

}  // namespace dlock::zookeeper
