#include "backends/redis/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace dlock::redis {
namespace {

constexpr int max_redirects = 5;
constexpr int keys_per_scan = 4000;  // About two milliseconds of the server's time.

bool is_redirect(const Reply& reply) {
  return reply.is_error("MOVED ") || reply.is_error("ASK ");
}

/// A Cluster leaves out the host where it is the one that the client already uses.
Address member_address(std::string_view host, std::string_view port, const Address& asked) {
  return Address::announced(host.empty() ? asked.endpoint.host : host, port);
}

/// From "MOVED 3999 host:port", where an IPv6 host has no brackets.
Address redirect_target(const Reply& redirect, const Address& asked) {
  const auto target = split(redirect.bytes, ' ').back();
  const auto colon = target.rfind(':');
  return member_address(target.substr(0, colon), target.substr(colon + 1), asked);
}

/// From CLUSTER SLOTS: for each range, its two ends, its master and its replicas.
std::vector<Router::Shard> parse_shards(const Reply& ranges, const Address& asked) {
  const auto address = [&](const Reply& member) {
    return member_address(member.at(0).bytes, std::to_string(member.at(1).integer()), asked);
  };
  std::vector<Router::Shard> shards;
  for (const Reply& range : ranges.array()) {
    Router::Shard shard{address(range.at(2))};
    for (std::size_t index = 3; index < range.array().size(); ++index) {
      shard.replicas.push_back(address(range.at(index)));
    }
    if (std::ranges::find(shards, shard.master, &Router::Shard::master) == shards.end()) {
      shards.push_back(std::move(shard));
    }
  }
  if (shards.empty()) {
    throw NoAnswer(asked.text() + ": the Cluster has no slots");
  }
  return shards;
}

Address only_address(const Url& url) {
  if (url.scheme == "redis+unix") {
    if (!url.hosts.empty() || url.path.size() <= 1) {
      throw usage_error("the backend URL needs the socket's absolute path and no host",
                        "write it like redis+unix:///run/redis/redis.sock");
    }
    return {.unix_socket = url.path};
  }
  const auto endpoints = url.endpoints(default_port);
  if (endpoints.size() > 1) {
    throw usage_error(fmt::format("{}:// takes one host", url.scheme),
                      "name one member of a Cluster; for Sentinels use redis+sentinel://, and for "
                      "independent servers redlock://");
  }
  return {endpoints.front()};
}

}  // namespace

Router::Router(const Settings& settings, const Url& url) : settings_(settings) {
  if (url.scheme.ends_with("+sentinel")) {
    sentinels_.emplace(url, settings);
  } else {
    home_ = only_address(url);
    add_member(*home_);
  }
}

Answers Router::ask(const Round& round, Deadline deadline) {
  Answers answers;
  answers.emplace_back(call(round.batch(0), deadline));
  return answers;
}

KeyPage Router::scan(const std::string& pattern, std::string_view cursor, Deadline deadline) {
  // The cursor is "SHARD:CURSOR".
  if (cursor.empty() || shards_to_scan_.empty()) {
    shards_to_scan_ = discover_shards(deadline);
    cursor = "0:0";
  }
  const auto parts = split(cursor, ':');
  const auto shard = parse_integer<std::size_t>(parts.front()).value_or(0);
  const Address master = shards_to_scan_.at(shard).master;
  KeyPage page;
  try {
    const auto request = scan_request(pattern, parts.back(), keys_per_scan);
    page = parse_scan(call_at(master, {request}, deadline).front().result);
  } catch (const NoAnswer&) {
    // After a failover the cursor means nothing to the new master.
    shards_to_scan_.clear();
    throw;
  }
  routes_.clear();
  home_ = master;
  if (page.next) {
    page.next = fmt::format("{}:{}", shard, *page.next);
  } else if (shard + 1 < shards_to_scan_.size()) {
    page.next = fmt::format("{}:0", shard + 1);
  }
  return page;
}

const Node* Router::node_to_listen_on(const LockKeys& keys) const {
  const auto route = routes_.find(keys.plain());
  const auto address = route == routes_.end() ? home_ : route->second;
  const auto node = address ? nodes_.find(address->text()) : nodes_.end();
  return node == nodes_.end() ? nullptr : &node->second;
}

bool Router::reached() const {
  return std::ranges::any_of(nodes_, [](const auto& node) { return node.second.reached(); });
}

std::vector<Router::Shard> Router::discover_shards(Deadline deadline) {
  const Address asked = home(deadline);
  if (sentinels_) {
    return {{asked}};
  }
  // A user who may not ask for the slots must not take one shard for the whole. Only a Cluster
  // objects to these two keys in one command.
  const auto answers = call_at(
      asked,
      {{.words = {"CLUSTER", "SLOTS"}, .may_fail = true},
       {.words = {"EXISTS", settings_.prefix + "a", settings_.prefix + "b"}, .may_fail = true}},
      deadline);
  const Reply& slots = answers[0].result;
  if (slots.is_error() && !answers[1].result.is_error("CROSSSLOT")) {
    return {{asked}};
  }
  throw_if_error(slots, asked, settings_.login);
  auto shards = parse_shards(slots, asked);
  for (const auto& shard : shards) {
    add_member(shard.master);
    std::ranges::for_each(shard.replicas, [&](const auto& replica) { add_member(replica); });
  }
  return shards;
}

std::vector<Answer> Router::call_at(const Address& address, const std::vector<Request>& batch,
                                    Deadline deadline) {
  try {
    auto answers = node_at(address).call(batch, deadline);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      if (!batch[index].may_fail && !is_redirect(answers[index].result)) {
        throw_if_error(answers[index].result, address, settings_.login);
      }
    }
    const auto must_last = [&](const Request& one) {
      return one.lasting || (one.replicated && settings_.replicas > 0);
    };
    // A master that has just restarted may have been replaced meanwhile.
    if (sentinels_ &&
        (std::ranges::any_of(batch, must_last) || std::ranges::any_of(answers, &Answer::closed))) {
      sentinels_->expect_no_failover(address, deadline);
    }
    return answers;
  } catch (const NoAnswer&) {
    if (!deadline.interrupted()) {
      start_over(address);
    }
    throw;
  }
}

std::vector<Answer> Router::call(std::vector<Request> batch, Deadline deadline) {
  std::vector<Answer> answers(batch.size());
  std::map<std::size_t, Address> unanswered;
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const auto route = routes_.find(batch[index].keys->plain());
    unanswered[index] = route == routes_.end() ? home(deadline) : route->second;
  }
  std::vector<int> redirects(batch.size());
  while (!unanswered.empty()) {
    const Address address = unanswered.begin()->second;
    std::vector<std::size_t> indexes;
    std::vector<Request> share;
    for (const auto& [index, target] : unanswered) {
      if (target == address) {
        indexes.push_back(index);
        share.push_back(batch[index]);
      }
    }
    auto next = indexes.begin();
    for (auto& answer : call_at(address, share, deadline)) {
      const auto index = *next++;
      if (!is_redirect(answer.result)) {
        answers[index] = std::move(answer);
        unanswered.erase(index);
      } else if (++redirects[index] > max_redirects) {
        throw NoAnswer(address.text() + ": the Cluster redirects in a circle");
      } else {
        unanswered[index] = follow(answer.result, address, batch[index]);
      }
    }
  }
  return answers;
}

Address Router::follow(const Reply& redirect, const Address& from, Request& request) {
  auto target = redirect_target(redirect, from);
  request.asking = redirect.is_error("ASK ");
  if (!request.asking) {
    routes_[request.keys->plain()] = target;
  }
  add_member(target);
  return target;
}

Address Router::home(Deadline deadline) {
  if (!home_) {
    home_ = sentinels_->find_master(deadline);
    settings_.trace("Sentinel says that the master is " + home_->text());
  }
  return *home_;
}

Node& Router::node_at(const Address& address) {
  return nodes_.try_emplace(address.text(), address, settings_).first->second;
}

void Router::add_member(const Address& address) {
  if (std::ranges::find(members_, address) == members_.end()) {
    members_.push_back(address);
  }
}

void Router::start_over(const Address& failed) {
  // The name may lead elsewhere by now, as it does after a managed service's failover.
  node_at(failed).disconnect();
  std::erase_if(routes_, [&](const auto& route) { return route.second == failed; });
  if (sentinels_) {
    home_.reset();
  } else if (home_ == failed) {
    std::rotate(members_.begin(), members_.begin() + 1, members_.end());
    home_ = members_.front();
  }
}

}  // namespace dlock::redis
