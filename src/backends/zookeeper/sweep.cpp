#include "backends/zookeeper/sweep.h"

#include <algorithm>
#include <span>

#include "backends/zookeeper/records.h"
#include "backends/zookeeper/scan.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/random.h"

namespace dlock::zookeeper {
namespace {

constexpr Millis sweep_interval = 10min;
constexpr BootClock::duration longest_sweep = 1s;
constexpr std::size_t names_per_batch = 50;

/// True for the one caller who is to sweep.
bool take_turn(Tree& tree) {
  const auto asked = tree.send().get(tree.layout().last_sweep());
  const ServerTime now = tree.now();
  const auto last = tree.await(asked);
  const std::string stamp = std::to_string(now.time_since_epoch().count());
  if (!last.ok()) {
    tree.send().create(asked->path, stamp, Lifetime::persistent);
    return false;
  }
  const ServerTime then(Millis(parse_integer<std::int64_t>(last.data).value_or(0)));
  const bool recent = then > now - sweep_interval && then < now + sweep_interval;
  return !recent && tree.await(tree.send().set(asked->path, stamp, last.stat.version)).ok();
}

std::vector<Name> names_with_records(Tree& tree) {
  std::vector<Name> names;
  for (const auto& child : tree.await(tree.send().children(tree.layout().records())).children) {
    if (auto name = Name::from_encoded(child)) {
      names.push_back(std::move(*name));
    }
  }
  return names;
}

void remove_expired_claims(Tree& tree, std::span<const Name> names) {
  scan_all(tree, names);
}

/// Starts anywhere, so that sweeps which run out of time cover everything between them.
void in_batches(Tree& tree, std::vector<Name> names, void (*clean)(Tree&, std::span<const Name>),
                Instant until) {
  if (!names.empty()) {
    const auto first = static_cast<std::ptrdiff_t>(posix::random_number() % names.size());
    std::rotate(names.begin(), names.begin() + first, names.end());
  }
  for (std::span<const Name> rest = names; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), names_per_batch));
    clean(tree, batch);
    rest = posix::now() < until ? rest.subspan(batch.size()) : rest.first(0);
  }
}

}  // namespace

void sweep_if_due(Tree& tree) {
  try {
    if (take_turn(tree)) {
      const auto start = posix::now();
      const auto time = std::min(longest_sweep, (tree.deadline().at - start) / 2);
      in_batches(tree, tree.lock_names(), remove_expired_claims, start + time / 2);
      in_batches(tree, names_with_records(tree), remove_old_records, start + time);
    }
  } catch (const NoAnswer&) {
    // The caller's own write has been made.
  } catch (const Error&) {
    // Another user's lock may be closed to us.
  }
}

}  // namespace dlock::zookeeper
