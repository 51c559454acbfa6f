#include "backends/zookeeper/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/zookeeper/records.h"
#include "backends/zookeeper/sweep.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::zookeeper {
namespace {

// A waiter's next renewal may be far off, and the lock must not stand idle until then.
constexpr auto longest_look = 1s;

// A claim ahead can become a detached one unseen, and another client waits for that for ever.
constexpr auto look_interval_behind_foreign = 5s;

std::string key_in(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

/// An entry that was left unread has no ticket.
bool is_foreign(const Entry& entry) {
  return !entry.claim && entry.ticket != Token{};
}

void check_token(const Queue& queue) {
  if (!queue.empty() && queue.back().ticket.value > Token::max) {
    throw Error(Error::Kind::unavailable,
                fmt::format("this ensemble's transaction ids have reached {}, which is too large "
                            "for a fencing token",
                            queue.back().ticket.value),
                "it has had two million elections; move the locks to a new ensemble");
  }
}

/// The counter starts again when the lock's node is made again, which needs an empty queue.
[[noreturn]] void restart_sequence(Tree& tree, const Name& name, const std::string& key) {
  tree.await(tree.send().remove(tree.layout().claim(name, key), any_version));
  tree.send().remove(tree.layout().lock(name), any_version);
  throw NoAnswer(
      fmt::format("the lock {} has used up its sequence numbers, and takes no claims "
                  "until its queue is empty",
                  quote(name.text())));
}

/// For calls whose deadline is routine, and may come at any moment.
template <typename Action>
auto until_routine(Connection& connection, Deadline deadline, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const Silence&) {
    if (!posix::passed(deadline)) {
      throw;
    }
    connection.excuse_silence();
  } catch (const NoAnswer&) {
    if (!posix::passed(deadline)) {
      throw;
    }
  }
  return std::nullopt;
}

}  // namespace

template <typename Action>
auto Session::in_session(Deadline deadline, Action action) {
  std::optional<std::invoke_result_t<Action, Tree&>> result;
  try {
    if (number_ == connection_.session_number()) {
      connection_.connect(deadline);
      Tree tree(connection_, layout_, deadline);
      result = action(tree);
    }
  } catch (const SessionExpired&) {
    // The number differs from now on.
  }
  return result;
}

View Session::join(const Name& name, const Claim& claim, Deadline deadline) {
  Own& own = enrol(name, claim, deadline);
  const auto joined = in_session(deadline, [&](Tree& tree) {
    if (own.unsure) {
      tree.send().sync();
      const auto keys = Scan(tree, name).keys_of(own.id);
      own.key = keys.empty() ? own.key : keys.front();
    }
    if (own.key.empty()) {
      return create(tree, name, own, claim);
    }
    check_claims(tree);  // The lease needs a write whose answer came.
    return view_of(tree, name, own);
  });
  auto view = joined.value_or(View{});
  if (!view.queue.empty() && sequence_of(own.key) >= sequence_limit) {
    Tree tree(connection_, layout_, deadline);
    restart_sequence(tree, name, std::exchange(own.key, {}));
  }
  check_token(view.queue);
  return view;
}

bool Session::reenter(const Name& name, const Entry& outer, const Claim& claim, Deadline deadline) {
  Own& own = enrol(name, claim, deadline);
  StoredClaim inner{claim};
  inner.claim.stands_at = outer.ticket;
  const auto key = layout_.nested_key(claim.id, claim.mode, outer.key);
  const auto path = layout_.claim(name, key);
  const auto entered = in_session(deadline, [&](Tree& tree) {
    own.unsure = true;
    const auto reply =
        commit(tree, {{Step::Kind::check, layout_.claim(name, outer.key)},
                      {Step::Kind::create, path, inner.encode(), {}, Lifetime::ephemeral}});
    // An earlier attempt may have got in while the outer claim was there.
    return reply.ok() || tree.await(tree.send().get(path)).ok();
  });
  if (!entered.value_or(false)) {
    claims_.erase(name);
    return false;
  }
  own.key = key;
  own.unsure = false;
  return true;
}

View Session::look(const Name& name, Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr) {
    return {};
  }
  auto view = in_session(deadline, [&](Tree& tree) {
    tree.send().sync();
    return view_of(tree, name, *own);
  });
  return view ? std::move(*view) : remember(*own, {});
}

std::optional<View> Session::await_turn(const Name& name, const Blockers& blockers,
                                        Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr) {
    return View{};
  }
  // A dlock waiter ahead removes expired claims by itself, which another client does not.
  const bool sees_to_expiry = std::ranges::any_of(
      blockers.entries, [](const Entry& entry) { return entry.expires_in || is_foreign(entry); });
  const Instant look_at = sees_to_expiry ? own->look_for_expired_at : never;
  return until_routine(connection_, deadline, [&]() -> std::optional<View> {
    const auto woken = in_session(deadline, [&](Tree& /*tree*/) {
      watch_blockers(name, *own, blockers);
      const auto fired = [&] { return std::ranges::any_of(own->blocker_watches, &Watch::fired); };
      return connection_.wait_until(fired, deadline.capped(look_at)) || posix::now() >= look_at;
    });
    if (!woken.value_or(true)) {
      return std::nullopt;
    }
    // Readers wake in crowds, which slow the server. Reconnecting would slow it more.
    const Instant give_up = own->limit == Claim::no_limit ? never : posix::now() + longest_look;
    // No sync: a server that has told of a change has applied it.
    auto view =
        in_session(deadline.capped(give_up), [&](Tree& tree) { return view_of(tree, name, *own); });
    return view ? std::move(*view) : remember(*own, {});
  });
}

std::optional<Name> Session::await_change(Deadline deadline) {
  const auto first_where = [&](auto holds) -> std::optional<Name> {
    const auto found = std::ranges::find_if(
        claims_, [&](const auto& named) { return !named.second.seen_gone && holds(named.second); });
    return found == claims_.end() ? std::nullopt : std::optional(found->first);
  };
  const auto changed = [&] {
    return first_where([](const Own& own) { return own.watch && own.watch->fired(); });
  };
  const auto sleep = [&](Tree& /*tree*/) {
    for (auto& [name, own] : claims_) {
      if (!own.watch && !own.seen_gone && !own.key.empty()) {
        own.watch.emplace(connection_.handle(), layout_.claim(name, own.key), own.version);
      }
    }
    return connection_.wait_until([&] { return changed().has_value(); }, deadline);
  };
  return until_routine(connection_, deadline, [&]() -> std::optional<Name> {
    // Watches outlast a lost connection: the library sets them again, and none is missed.
    while (const auto woken = in_session(deadline, sleep)) {
      if (!*woken || changed()) {
        return changed();
      }
    }
    auto lost = first_where([](const Own& /*own*/) { return true; });
    if (!lost) {
      posix::sleep_until(deadline);
    }
    return lost;
  });
}

Standing Session::renew(Deadline deadline) {
  const auto renewed = in_session(deadline, [&](Tree& tree) {
    check_claims(tree);
    return standing();
  });
  return renewed.value_or(Standing{claims_.empty()});
}

std::optional<Lease> Session::lease() const {
  return dates_.lease();
}

Standing Session::leave(Deadline deadline) {
  if (!number_) {
    return {};
  }
  const auto remove = [&](Tree& tree) {
    remove_claims(tree);
    return standing();
  };
  const auto left = claims_.empty() ? Standing{} : in_session(deadline, remove);
  Standing result = left.value_or(leaving_ ? standing() : Standing{false});
  connection_.end_session();
  claims_.clear();
  detached_.clear();
  number_.reset();
  dates_ = {};
  leaving_ = false;
  return result;
}

bool Session::detach(const Name& name, Deadline deadline) {
  Own* own = find(name);
  if (own == nullptr) {
    return detached_.contains(name);
  }
  const auto path = layout_.claim(name, own->key);
  const auto lasting = layout_.claim(name, layout_.detached_key(own->id, own->key));
  const auto detached = in_session(deadline, [&](Tree& tree) {
    while (true) {
      tree.send().sync();
      const auto node = tree.await(tree.send().get(path));
      auto stored = StoredClaim::decode(node.data);
      if (!stored) {
        return tree.await(tree.send().get(lasting)).ok();
      }
      stored->claim.stands_at = stored->claim.stands_at.value_or(Token{node.stat.czxid});
      own->unsure = true;
      if (commit(tree, {{Step::Kind::remove, path, {}, node.stat.version},
                        {Step::Kind::create, lasting, stored->encode()}})
              .ok()) {
        sweep_if_due(tree);
        return true;
      }
    }
  });
  if (detached.value_or(false)) {
    claims_.erase(name);
    detached_.insert(name);
  }
  return detached.value_or(false);
}

bool Session::write_record(const Name& name, std::string_view key, std::string_view text,
                           Millis keep, Deadline deadline) {
  const StoredRecord record{keep, std::string(text)};
  const Own* own = find(name);
  const auto write = [&](Tree& tree) {
    const bool stored = store_record(tree, name, key, record, layout_.claim(name, own->key));
    if (stored) {
      sweep_if_due(tree);
    }
    return stored;
  };
  return own != nullptr && in_session(deadline, write).value_or(false);
}

Session::Own& Session::enrol(const Name& name, const Claim& claim, Deadline deadline) {
  if (!number_) {
    connection_.connect_anyhow(deadline);
    // The first lease is dated from the handshake, so that must be recent.
    if (const auto link = connection_.link();
        !link.standalone && posix::now() - link.dialled > link.timeout / 4) {
      connection_.end_session();
      connection_.connect(deadline);
    }
    number_ = connection_.session_number();
  }
  detached_.erase(name);
  return claims_.try_emplace(name, Own{claim.id, claim.limit}).first->second;
}

Session::Own* Session::find(const Name& name) {
  const auto found = claims_.find(name);
  return found == claims_.end() || found->second.key.empty() ? nullptr : &found->second;
}

View Session::create(Tree& tree, const Name& name, Own& own, const Claim& claim) {
  const std::string data = StoredClaim{claim}.encode();
  own.unsure = true;
  while (true) {
    // An idle lock has no node, and asking first would cost a round trip.
    const auto sent = posix::now();
    const auto parent = tree.send().create(
        layout_.lock(name), {},
        layout_.stays_when_idle(name) ? Lifetime::persistent : Lifetime::container);
    const auto created =
        tree.send().create(layout_.claim(name, layout_.key_stem(own.id, claim.mode)), data,
                           Lifetime::ephemeral_sequential);
    Scan scan(tree, name);
    auto node = tree.await(created);
    if (!node.ok()) {
      if (tree.await(parent).status == Status::no_node) {
        tree.make_root();
      }
      continue;
    }
    dates_.confirm(sent, posix::now(), connection_.link());
    const auto key = key_in(std::exchange(node.data, data));
    if (const auto keys = scan.keys_of(own.id); keys.size() > 1) {
      // An attempt that seemed lost has come in ahead, and this claim would wait for it for ever.
      tree.await(tree.send().remove(layout_.claim(name, key), any_version));
      own.key = keys.front() == key ? keys.back() : keys.front();
      return view_of(tree, name, own);
    }
    own.key = key;
    own.unsure = false;
    scan.focus(key, own.limit, std::move(node));
    return remember(own, scan.queue());
  }
}

View Session::view_of(Tree& tree, const Name& name, Own& own) {
  Scan scan(tree, name);
  scan.focus(own.key, own.limit);
  return remember(own, scan.queue());
}

View Session::remember(Own& own, Queue queue) {
  own.watch.reset();
  own.blockers.clear();
  own.blocker_watches.clear();
  own.look_for_expired_at = never;
  if (queue.empty() || !queue.back().claim) {
    own.lost = own.seen_gone = true;
    return {};
  }
  own.version = static_cast<std::int32_t>(queue.back().version);
  const auto look_within = [&](Millis span) {
    own.look_for_expired_at = std::min(own.look_for_expired_at, posix::now() + span);
  };
  for (const auto& entry : queue) {
    if (entry.expires_in) {
      look_within(std::min<Millis>(*entry.expires_in, 1h));  // A node may hold any time at all.
    } else if (is_foreign(entry) && &entry != &queue.front()) {
      look_within(look_interval_behind_foreign);
    }
  }
  return {std::move(queue)};
}

void Session::watch_blockers(const Name& name, Own& own, const Blockers& blockers) {
  if (std::ranges::equal(own.blockers, blockers.entries, {}, {}, &Entry::key)) {
    return;
  }
  own.blockers.clear();
  own.blocker_watches.clear();
  for (const auto& entry : blockers.entries) {
    const auto version = static_cast<std::int32_t>(entry.version);
    own.blockers.push_back(entry.key);
    own.blocker_watches.emplace_back(connection_.handle(), layout_.claim(name, entry.key),
                                     blockers.or_updated ? std::optional(version) : std::nullopt);
  }
}

/// Any transaction renews the lease, since even one that fails is logged by a quorum.
Reply Session::commit(Tree& tree, const std::vector<Step>& steps) {
  const auto sent = posix::now();
  auto reply = tree.await(tree.send().transact(steps));
  dates_.confirm(sent, posix::now(), connection_.link());
  return reply;
}

/// A read or a sync would not do: a leader that has lost its followers still answers those.
void Session::check_claims(Tree& tree) {
  std::vector<Step> steps;
  std::vector<Own*> checked;
  for (auto& [name, own] : claims_) {
    if (!own.key.empty()) {
      steps.push_back({Step::Kind::check, layout_.claim(name, own.key)});
      checked.push_back(&own);
    }
  }
  if (steps.empty()) {
    commit(tree, {{Step::Kind::check, layout_.root()}});
  } else if (const auto reply = commit(tree, steps); !reply.ok()) {
    checked.at(reply.failed_step)->lost = true;
  }
}

void Session::remove_claims(Tree& tree) {
  std::vector<Step> steps;
  std::vector<Own*> owners;
  for (auto& [name, own] : claims_) {
    std::vector<std::string> keys{own.key};
    if (own.unsure) {
      tree.send().sync();
      keys = Scan(tree, name).keys_of(own.id);
    }
    for (const auto& key : keys) {
      if (!key.empty()) {
        steps.push_back({Step::Kind::remove, layout_.claim(name, key)});
        owners.push_back(&own);
      }
    }
  }
  const bool repeated = std::exchange(leaving_, true);
  while (!steps.empty()) {
    const auto reply = commit(tree, steps);
    if (reply.ok()) {
      return;
    }
    owners.at(reply.failed_step)->lost |= !repeated;
    steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(reply.failed_step));
    owners.erase(owners.begin() + static_cast<std::ptrdiff_t>(reply.failed_step));
  }
}

Standing Session::standing() const {
  const auto lost = std::ranges::find_if(claims_, [](auto& named) { return named.second.lost; });
  return lost == claims_.end() ? Standing{} : Standing{false, lost->first};
}

}  // namespace dlock::zookeeper
