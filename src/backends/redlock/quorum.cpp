#include "backends/redlock/quorum.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/redis/majority.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::redlock {
namespace {

using redis::Answers;
using redis::Request;
using redis::Round;

constexpr std::size_t fewest_nodes = 3;
constexpr int keys_per_scan = 2000;

// For a node that has not shown yet that it is alive.
constexpr Millis linger_for_strangers = 20ms;

// In the cursor of a scan, which lists one for each node.
constexpr std::string_view scan_done = "done";
constexpr std::string_view scan_failed = "failed";

std::size_t count_answered(const Answers& answers) {
  return static_cast<std::size_t>(
      std::ranges::count_if(answers, [](const auto& batch) { return batch.has_value(); }));
}

}  // namespace

Error twins_error(const redis::Address& one, const redis::Address& other) {
  return usage_error(fmt::format("{} and {} are the same server", one.text(), other.text()),
                     "Redlock needs independent servers: list each once");
}

Quorum::Quorum(const redis::Settings& settings, const Url& url) : settings_(settings) {
  const auto endpoints = url.endpoints(redis::default_port);
  if (endpoints.size() < fewest_nodes) {
    throw usage_error(fmt::format("{}:// needs three or more hosts", url.scheme),
                      "for one server, use redis://");
  }
  for (const auto& endpoint : endpoints) {
    if (std::ranges::count(endpoints, endpoint) > 1) {
      throw twins_error({endpoint}, {endpoint});
    }
    members_.emplace_back(redis::Address{endpoint}, settings);
  }
}

Answers Quorum::ask(const Round& round, Deadline deadline) {
  failures_ = {};
  Answers answers(size());
  std::vector<std::vector<Request>> batches;
  for (std::size_t index = 0; index < size(); ++index) {
    batches.push_back(round.batch(index));
    members_[index].pending = !batches.back().empty();
    if (members_[index].pending) {
      start(members_[index], batches.back(), deadline);
    } else {
      answers[index].emplace();
    }
  }
  while (true) {
    std::vector<net::Stream*> streams;
    for (std::size_t index = 0; index < size(); ++index) {
      collect(index, batches[index], answers);
      if (members_[index].pending) {
        streams.push_back(&members_[index].node.stream());
      }
    }
    const auto answered = count_answered(answers);
    const bool enough = answered >= redis::majority_of(size());
    const auto until = deadline.capped(enough ? worth_waiting_until(round, answers) : never);
    if (enough && posix::passed(until)) {
      if (posix::passed(deadline) && !round.is_settled(answers)) {
        abandon_pending(deadline);
      }
      return answers;
    }
    if (is_hopeless(answered, streams.size())) {
      give_up();
    }
    if (posix::passed(until)) {
      abandon_pending(deadline);
      give_up();
    }
    net::Stream::wait_any(streams, until);
  }
}

void Quorum::tell(const Round& round) {
  for (std::size_t index = 0; index < size(); ++index) {
    if (redis::Node& node = members_[index].node; node.connected()) {
      redis::Failures{}.attempt([&] {
        node.start(round.batch(index), {});
        node.advance();
      });
    }
  }
}

redis::KeyPage Quorum::scan(const std::string& pattern, std::string_view cursor,
                            Deadline deadline) {
  const auto given = split(cursor, ',');
  std::vector<std::string> cursors(given.begin(), given.end());
  if (cursors.size() != size()) {
    cursors.assign(size(), "0");
  }
  const auto is_open = [](std::string_view one) { return one != scan_done && one != scan_failed; };
  const auto batch = [&](std::size_t index) {
    return std::vector(is_open(cursors[index]) ? 1 : 0,
                       redis::scan_request(pattern, cursors[index], keys_per_scan));
  };
  // A lock is on a majority, so the keys of any majority include it.
  const auto enough_go_on = [&](const Answers& answers) {
    const auto failed = static_cast<std::size_t>(std::ranges::count(cursors, scan_failed));
    return count_answered(answers) - failed >= redis::majority_of(size());
  };
  const auto answers = ask({batch, enough_go_on, {}, redis::straggler_patience}, deadline);
  if (!enough_go_on(answers)) {
    failures_.raise("too few servers can be listed", size());
  }
  redis::KeyPage page;
  for (std::size_t index = 0; index < size(); ++index) {
    if (!answers[index]) {
      cursors[index] = scan_failed;
    } else if (!answers[index]->empty()) {
      auto part = redis::parse_scan(answers[index]->front().result);
      std::ranges::move(part.keys, std::back_inserter(page.keys));
      cursors[index] = part.next.value_or(std::string(scan_done));
    }
  }
  if (std::ranges::any_of(cursors, is_open)) {
    page.next = join(cursors, ",");
  }
  return page;
}

const redis::Node* Quorum::node_to_listen_on(const redis::LockKeys& /*keys*/) const {
  // Waiters that choose alike are woken one at a time, and the last node hears of a release last.
  const auto healthy = std::find_if(members_.rbegin(), members_.rend(), [](const Member& member) {
    return member.responsive &&
           member.silent_since.value_or(never) > posix::now() - redis::straggler_patience;
  });
  return healthy == members_.rend() ? nullptr : &healthy->node;
}

bool Quorum::reached() const {
  return std::ranges::any_of(members_, [](const Member& member) { return member.node.reached(); });
}

void Quorum::expect_no_twins() const {
  if (twins_) {
    throw Error(*twins_);
  }
}

void Quorum::start(Member& member, std::vector<Request> batch, Deadline deadline) {
  const Instant now = posix::now();
  if (member.node.catch_up()) {
    member.responsive = true;
    member.silent_since.reset();
  }
  if (!member.silent_since) {
    member.silent_since = member.connection_silent_since = now;
  } else if (member.abandoned || now - member.connection_silent_since > redis::longest_silence) {
    member.node.disconnect();
    member.connection_silent_since = now;
  }
  member.abandoned = false;
  member.node.start(std::move(batch), deadline);
}

void Quorum::collect(std::size_t index, const std::vector<Request>& batch, Answers& answers) {
  Member& member = members_[index];
  if (!member.pending) {
    return;
  }
  const bool sound = failures_.attempt([&] {
    auto arrived = member.node.advance();
    for (std::size_t request = 0; arrived && request < batch.size(); ++request) {
      if (!batch[request].may_fail) {
        check(arrived->at(request).result, index);
      }
    }
    answers[index] = std::move(arrived);
  });
  if (!sound || answers[index]) {
    member.pending = false;
    member.responsive = sound;
    member.silent_since.reset();
  }
}

void Quorum::check(const redis::Reply& reply, std::size_t index) {
  // The script has found this claim stored under another node's number.
  if (constexpr std::string_view code = "TWIN "; reply.is_error(code)) {
    const auto other = parse_integer<std::size_t>(reply.bytes.substr(code.size()));
    twins_ = twins_error(address(other.value_or(0) % size()), address(index));
    throw Error(*twins_);
  }
  if (reply.is_error("MOVED ")) {
    throw usage_error(address(index).text() + " is a member of a Redis Cluster",
                      "Redlock needs independent servers; for a Cluster, use redis://");
  }
  redis::throw_if_error(reply, address(index), settings_.login);
}

Instant Quorum::worth_waiting_until(const Round& round, const Answers& answers) const {
  Instant until{};
  if (std::ranges::none_of(members_, &Member::pending)) {
    return until;
  }
  const bool settled = round.is_settled(answers);
  for (const Member& member : members_) {
    if (!member.pending) {
      continue;
    }
    if (!settled && !round.patience) {
      return never;
    }
    const Millis linger =
        member.responsive ? round.linger : std::min(round.linger, linger_for_strangers);
    until = std::max(until, *member.silent_since + (settled ? linger : *round.patience));
  }
  return until;
}

void Quorum::abandon_pending(Deadline deadline) {
  for (Member& member : members_) {
    if (member.pending) {
      failures_.add_silent(member.node.address());
      // An interrupt says nothing against the connection, and the release will need it.
      member.abandoned = !deadline.interrupted();
    }
  }
}

std::size_t Quorum::blocking_minority() const {
  return size() - redis::majority_of(size()) + 1;
}

bool Quorum::is_hopeless(std::size_t answered, std::size_t pending) const {
  // If some have refused the login, the others will tell whether that or an outage is the cause.
  const auto refusals = failures_.count_final();
  const bool cause_known = pending == 0 || refusals == 0 || refusals >= blocking_minority();
  return answered + pending < redis::majority_of(size()) && cause_known;
}

void Quorum::give_up() const {
  failures_.raise(
      fmt::format("fewer than {} of {} servers answer", redis::majority_of(size()), size()),
      blocking_minority());
}

}  // namespace dlock::redlock
