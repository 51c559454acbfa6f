#include "backends/zookeeper/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "posix/clock.h"

namespace dlock::zookeeper {
namespace {

// How long a member is the only one asked.
constexpr auto head_start = 50ms;

/// Throws NoAnswer unless a session may be opened there.
ServerStatus serving(const Endpoint& address, std::string_view answer) {
  auto status = ServerStatus::parse(answer);
  if (status.kind == ServerStatus::Kind::no_quorum) {
    throw NoAnswer(address.text() + ": not serving, for want of a quorum");
  }
  if (status.kind == ServerStatus::Kind::not_zookeeper) {
    throw NoAnswer(address.text() + ": does not answer as ZooKeeper does");
  }
  return status;
}

}  // namespace

Survey::Survey(const std::vector<Endpoint>& hosts, std::vector<Endpoint> tried)
    : tried_(std::move(tried)) {
  for (const auto& host : hosts) {
    resolving_.push_back({host.host, net::Lookup(host)});
  }
}

std::optional<Member> Survey::advance() {
  take_addresses();
  while (true) {
    if (auto member = take_answer()) {
      return member;
    }
    if (unasked_.empty() ||
        (!asking_.empty() && posix::now() < asking_.back().since + head_start)) {
      return std::nullopt;
    }
    ask_next();
  }
}

Instant Survey::add_waits(std::vector<pollfd>& waits) const {
  Instant due = never;
  for (const auto& one : resolving_) {
    waits.push_back({one.lookup.descriptor(), POLLIN, 0});
  }
  for (const auto& one : asking_) {
    due = std::min(due, one.probe.add_waits(waits));
  }
  if (!unasked_.empty()) {
    due = std::min(due, asking_.empty() ? Instant{} : asking_.back().since + head_start);
  }
  return due;
}

bool Survey::exhausted() const {
  return resolving_.empty() && unasked_.empty() && asking_.empty();
}

std::vector<std::string> Survey::failures() const {
  auto all = failures_;
  for (const auto& one : resolving_) {
    all.push_back(fmt::format("cannot resolve {}: no answer in time", one.host));
  }
  for (const auto& one : asking_) {
    all.push_back(one.address.text() + ": no answer in time");
  }
  return all;
}

void Survey::take_addresses() {
  for (auto one = resolving_.begin(); one != resolving_.end();) {
    if (!one->lookup.done()) {
      ++one;
      continue;
    }
    try {
      for (const auto& address : one->lookup.addresses()) {
        unasked_.push_back(address.numeric());
      }
    } catch (const NoAnswer& failure) {
      failures_.emplace_back(failure.what());
    }
    one = resolving_.erase(one);
  }
}

void Survey::ask_next() {
  const auto next = std::ranges::min_element(unasked_, {}, [&](const Endpoint& address) {
    const auto found = std::ranges::find(tried_, address);
    return found == tried_.end() ? -1 : found - tried_.begin();
  });
  asking_.push_back({*next, posix::now(), Probe(*next, "srvr")});
  unasked_.erase(next);
}

std::optional<Member> Survey::take_answer() {
  for (auto one = asking_.begin(); one != asking_.end();) {
    try {
      const auto answer = one->probe.advance();
      if (!answer) {
        ++one;
        continue;
      }
      Member member{one->address, serving(one->address, *answer).standalone(),
                    to_millis(posix::now() - one->since)};
      asking_.erase(one);
      return member;
    } catch (const NoAnswer& failure) {
      failures_.emplace_back(failure.what());
      one = asking_.erase(one);
    }
  }
  return std::nullopt;
}

}  // namespace dlock::zookeeper
