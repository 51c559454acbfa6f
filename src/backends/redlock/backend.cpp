#include "backends/redlock/backend.h"

#include <algorithm>
#include <utility>

#include "backends/redis/scripted_backend.h"
#include "backends/redlock/ballot.h"
#include "backends/redlock/inspection.h"
#include "backends/redlock/quorum.h"
#include "posix/clock.h"
#include "posix/random.h"
#include "posix/wait.h"

namespace dlock::redlock {
namespace {

using redis::Listener;
using redis::OwnClaim;

// A vote lasts only until it is confirmed, so what a dead contender leaves goes soon.
constexpr Millis longest_vote = 5s;

constexpr int split_vote_retries = 7;

// A waiter's pause starts at the first and doubles. It is the bound on the delay where no notice
// comes; another client never sends one. The script keeps the wish for a notice for five seconds.
constexpr Millis first_pause = 100ms;
constexpr Millis longest_pause = 2s;
constexpr Millis longest_pause_behind_foreign = 200ms;
constexpr Millis pause_after_early_notice = 2ms;

/// From half of `most` to all of it, so that contenders fall out of step.
BootClock::duration jittered(BootClock::duration most) {
  return most / 2 + most / 2 * static_cast<int>(posix::random_number() % 1024) / 1024;
}

redis::Settings read_settings(const BackendConfig& config) {
  return redis::Settings::read(config, {.secure = config.url.scheme == "redlocks",
                                        .database_path = config.url.path,
                                        .restart_guard = 30s});
}

class RedlockBackend final : public redis::ScriptedBackend {
 public:
  explicit RedlockBackend(const BackendConfig& config)
      : ScriptedBackend(read_settings(config), config.url.hosts.size()),
        quorum_(settings(), config.url) {}

  [[nodiscard]] Abilities abilities() const override { return {.queues = false}; }

  View join(const Name& name, const Claim& claim, Deadline deadline) override {
    if (session().has_ended()) {
      return {};
    }
    if (const auto* own = session().find(name); own != nullptr && own->is_granted()) {
      return ScriptedBackend::look(name, deadline);
    }
    refused_ = Refused{name, claim};
    return contend(deadline);
  }

  View look(const Name& name, Deadline deadline) override {
    return is_refused(name) ? contend(deadline) : ScriptedBackend::look(name, deadline);
  }

  std::optional<View> await_turn(const Name& name, const Blockers& /*blockers*/,
                                 Deadline deadline) override {
    if (!is_refused(name)) {
      return look(name, for_request(deadline));
    }
    // A try that the deadline cuts short would look like an outage, so it is left to the next call.
    const bool was_due = posix::now() >= refused_->try_at;
    sleep_until_due(deadline);
    const Instant latest_start = deadline.at - (was_due ? 0ms : refused_->try_takes * 4 + 10ms);
    if (posix::passed(deadline.capped(latest_start))) {
      posix::sleep_until(deadline);
      return std::nullopt;
    }
    return contend(for_request(deadline));
  }

  Standing leave(Deadline deadline) override {
    refused_.reset();
    return ScriptedBackend::leave(deadline);
  }

  Inspection inspect(Deadline deadline) override {
    return inspect_nodes(quorum_, settings(), deadline);
  }

 private:
  /// The claim that is waiting. The nodes do not store it.
  struct Refused {
    Name name;
    Claim claim;
    std::string blocker;
    Millis pause = first_pause;
    Instant try_at{};
    Millis try_takes{};
    bool notified = false;
  };

  redis::Servers& servers() override { return quorum_; }

  [[nodiscard]] bool is_refused(const Name& name) const {
    return refused_ && refused_->name == name;
  }

  /// Tries until the claim is granted, or it is clear what stands in its way.
  View contend(Deadline deadline) {
    for (int retry = 0;; ++retry) {
      const Instant began = posix::now();
      OwnClaim& own = session().enrol(refused_->name, refused_->claim);
      const Ballot ballot = vote(own, deadline);
      if (ballot.carried()) {
        if (auto view = confirm(own, ballot.token(), began, deadline)) {
          refused_.reset();
          listener().stop();
          return std::move(*view);
        }
      }
      const auto may_have = [&](auto node) { return ballot.carried() || !ballot.refused_by(node); };
      withdraw(own, may_have, deadline);
      refused_->try_takes = to_millis(posix::now() - began);
      if (const auto closed_for = ballot.closed_for()) {
        return {.closed_for = closed_for};
      }
      if (auto holders = ballot.holders(); !holders.empty()) {
        return behind(std::move(holders));
      }
      // Contenders have split the votes. Each withdraws, and the quickest to return wins.
      const Instant again =
          posix::now() + jittered(2ms * (1 << std::min(retry, split_vote_retries)));
      const bool in_time = again + refused_->try_takes * 2 < deadline.at;
      if (auto rival = ballot.any_rival(); rival && (retry >= split_vote_retries || !in_time)) {
        return behind({std::move(*rival)});
      }
      posix::sleep_until(deadline.capped(again));
      if (posix::passed(deadline)) {
        throw NoAnswer("the nodes did not grant the lock in time");
      }
    }
  }

  Ballot vote(OwnClaim& own, Deadline deadline) {
    session().begin_try(own);
    own.ticket = {};
    own.state = OwnClaim::State::unanswered;
    const redis::Command words{"vote", std::to_string(vote_lifetime().count())};
    // The first round waits a moment for every node, to find two addresses of one server.
    const redis::Round round{
        .batch = [&](auto node) { return std::vector{session().request(own, node, words)}; },
        .is_settled = [](const auto& answers) { return Ballot(answers).settled(); },
        .patience = redis::straggler_patience,
        .linger = std::exchange(has_voted_, true) ? 0ms : 20ms};
    return or_withdraw(own, [&] { return Ballot(quorum_.ask(round, deadline)); });
  }

  /// Writes the token back to a majority, where the next holder must come across it.
  std::optional<View> confirm(OwnClaim& own, Token token, Instant voted, Deadline deadline) {
    // Readers that vote together would all pick one token, and the nodes confirm it only once.
    const auto spread = own.claim.mode == Mode::shared ? posix::random_number() % 256 : 0;
    own.ticket = {token.value + static_cast<std::int64_t>(spread)};
    own.state = OwnClaim::State::granted;
    const Instant sent = posix::now();
    const auto answers = or_withdraw(own, [&] {
      const auto batch = [&](auto node) {
        return std::vector{session().request(own, node, {"confirm"})};
      };
      return quorum_.ask({batch, redis::all_settled, redis::straggler_patience}, deadline);
    });
    if (!redis::Tally::of(answers).carried() || posix::now() >= voted + vote_lifetime()) {
      own.state = OwnClaim::State::unanswered;
      return std::nullopt;
    }
    session().admitted(sent);
    return take_view(own, answers);
  }

  /// If `step` fails, the withdrawal goes out behind it, for nodes that are only late.
  template <typename Step>
  auto or_withdraw(OwnClaim& own, const Step& step) -> decltype(step()) {
    try {
      auto result = step();
      quorum_.expect_no_twins();
      return result;
    } catch (...) {
      own.state = OwnClaim::State::unanswered;
      quorum_.tell({[&](auto) { return std::vector{withdrawal(own)}; }});
      quorum_.expect_no_twins();
      throw;
    }
  }

  [[nodiscard]] Millis vote_lifetime() const { return std::min(settings().ttl, longest_vote); }

  /// The view of the refused claim. Also settles when to try again.
  View behind(Queue queue) {
    Refused& refused = *refused_;
    const Entry& blocker = queue.front();
    // One node can send its notice before the others have seen the release.
    if (std::exchange(refused.notified, false) && refused.blocker == blocker.key) {
      refused.pause = pause_after_early_notice;
    }
    refused.blocker = blocker.key;
    const Millis longest =
        redis::is_foreign(blocker) ? longest_pause_behind_foreign : longest_pause;
    const Millis expiry = blocker.expires_in.value_or(longest) + 1ms;
    refused.try_at = posix::now() + std::min<BootClock::duration>(
                                        jittered(std::min(refused.pause, longest)), expiry);
    refused.pause = std::min(refused.pause * 2, longest_pause);

    const Token ticket{queue.back().ticket.value + 1};
    queue.push_back({.key = refused.claim.id.text(), .ticket = ticket, .claim = refused.claim});
    return {std::move(queue)};
  }

  /// Until a notice comes or the pause is over.
  void sleep_until_due(Deadline deadline) {
    const auto list = keys(refused_->name).helper("room");
    while (!posix::passed(deadline.capped(refused_->try_at))) {
      const redis::Node* node = quorum_.node_to_listen_on(keys(refused_->name));
      if (node == nullptr) {
        posix::sleep_until(deadline.capped(refused_->try_at));
        return;
      }
      if (!listener().is_on(node->address(), list)) {
        listener().start(node->address(), list, {Listener::pop({list}, 30s)}, 30s);
      }
      if (listener().wait(deadline.capped(refused_->try_at)) == Listener::Outcome::answered &&
          !listener().replies().front().is_nil()) {
        refused_->notified = true;
        refused_->try_at = {};
      }
    }
  }

  Quorum quorum_;
  std::optional<Refused> refused_;
  bool has_voted_ = false;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  return std::make_unique<RedlockBackend>(config);
}

}  // namespace dlock::redlock
