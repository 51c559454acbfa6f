#include "backends/redis/backend.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/redis/health.h"
#include "backends/redis/router.h"
#include "backends/redis/scripted_backend.h"
#include "core/error.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::redis {
namespace {

constexpr Millis foreign_poll = 100ms;
constexpr Millis longest_sleep = 10s;  // Bounds the delay if a wake-up is lost.
constexpr Millis replica_patience = 1s;

Settings read_settings(const BackendConfig& config) {
  const Url& url = config.url;
  Settings::Scheme scheme{.secure = url.scheme.starts_with("rediss"), .restart_guard = 3s};
  if (url.scheme.ends_with("+sentinel")) {
    scheme.database_path = Sentinels::database_path(url);
    scheme.replicas = 1;
    scheme.more_options = {"sentinel-user", "sentinel-password-file"};
  } else if (url.scheme != "redis+unix") {
    scheme.database_path = url.path;
  }
  return Settings::read(config, scheme);
}

/// As the script's `check_blockers` reads them.
std::string describe(const Blockers& blockers) {
  std::string text;
  for (const auto& entry : blockers.entries) {
    text += entry.key + "=" + (blockers.or_updated ? std::to_string(entry.version) : "") + " ";
  }
  return text;
}

/// An expiry wakes no one, so a waiter sleeps only until the first one that could let it in.
Millis first_expiry(const Blockers& blockers) {
  Millis soonest = longest_sleep;
  for (const auto& entry : blockers.entries) {
    soonest = std::min(soonest, is_foreign(entry) ? 0ms : entry.expires_in.value_or(0ms) + 1ms);
  }
  return soonest;
}

class RedisBackend final : public ScriptedBackend {
 public:
  explicit RedisBackend(const BackendConfig& config)
      : ScriptedBackend(read_settings(config), 1), router_(settings(), config.url) {}

  View join(const Name& name, const Claim& claim, Deadline deadline) override {
    if (session().has_ended()) {
      return {};
    }
    OwnClaim& own = session().enrol(name, claim);
    if (own.state != OwnClaim::State::unanswered) {
      return look(name, deadline);
    }
    const Instant sent = posix::now();
    const auto answers = ask_about(own, {"join", std::to_string(claim.limit)}, deadline);
    if (const Answer& answer = answers.front()->front(); !answer.agrees()) {
      session().forget(name);
      return {.closed_for = answer.closed_for};
    }
    session().admitted(sent);
    return take_view(own, answers);
  }

  std::optional<View> await_turn(const Name& name, const Blockers& blockers,
                                 Deadline deadline) override {
    OwnClaim* own = session().find(name);
    const Node* node = router_.node_to_listen_on(keys(name));
    if (own == nullptr || own->lost || node == nullptr) {
      return look(name, for_request(deadline));
    }
    const auto watched = describe(blockers);
    const auto topic = keys(name).wake_list(own->claim.id) + " " + watched;
    Millis sleep = first_expiry(blockers);
    do {
      if (!listener().is_on(node->address(), topic)) {
        sleep = sleep == 0ms ? foreign_poll : std::min(sleep, longest_sleep);
        listener().start(node->address(), topic, turn_pipeline(*own, *node, watched, sleep), sleep);
      }
      const auto outcome = listener().wait(deadline);
      if (outcome == Listener::Outcome::listening) {
        break;
      }
      auto answer = outcome == Listener::Outcome::answered ? heard() : std::nullopt;
      if (!answer) {
        return look(name, for_request(deadline));
      }
      if (answer->result.kind != Reply::Kind::integer) {
        // Behind Sentinel a grant must be checked with them, as look() does.
        if (router_.sentinels()) {
          return look(name, for_request(deadline));
        }
        return take_view(*own, {std::vector{std::move(*answer)}});
      }
      sleep = Millis(answer->result.integer());
    } while (!posix::passed(deadline));
    return std::nullopt;
  }

  Standing renew(Deadline deadline) override {
    auto standing = ScriptedBackend::renew(deadline);
    // A run that lasts may have to outlast its server, and then needs to know a Cluster's others.
    if (lease() && !std::exchange(looked_for_members_, true)) {
      try {
        router_.discover_shards(deadline.capped(posix::now() + straggler_patience));
      } catch (const std::runtime_error& failure) {
        settings().trace(fmt::format("cannot ask for a Cluster's members: {}", failure.what()));
      }
    }
    return standing;
  }

  Inspection inspect(Deadline deadline) override {
    Inspection inspection;
    for (const auto& shard : router_.discover_shards(deadline)) {
      const Health health(shard.master,
                          router_.call_at(shard.master, Health::questions(), deadline));
      health.report(settings(), inspection);
    }
    if (auto& sentinels = router_.sentinels()) {
      sentinels->inspect(inspection, deadline);
    }
    inspection.findings.push_back(efficiency_note());
    return inspection;
  }

 private:
  Servers& servers() override { return router_; }

  /// The server runs what follows BLPOP as soon as it wakes, so a hand-off costs no round trip.
  std::vector<Command> turn_pipeline(const OwnClaim& own, const Node& node,
                                     const std::string& watched, Millis sleep) {
    std::vector pipeline{
        node.command_for(session().request(own, 0, {"watch", watched})),
        Listener::pop({keys(own.name).wake_list(own.claim.id)}, sleep),
        node.command_for(
            session().request(own, 0, {"turn", watched, std::to_string(own.claim.limit)})),
    };
    if (settings().replicas > 0) {
      pipeline.push_back(wait_for_replicas(settings(), replica_patience));
    }
    return pipeline;
  }

  /// The answer to the pipeline's `turn`, if it can be trusted.
  std::optional<Answer> heard() {
    // It has been waiting for as long as this process was stopped.
    const auto confirmed = lease();
    if (!confirmed || posix::now() > confirmed->from + confirmed->ttl / 2) {
      return std::nullopt;
    }
    auto& replies = listener().replies();
    if (settings().replicas > 0 && replies.back().integer() < settings().replicas) {
      return std::nullopt;
    }
    return Answer::parse(std::move(replies.at(2)));
  }

  Router router_;
  bool looked_for_members_ = false;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  return std::make_unique<RedisBackend>(config);
}

}  // namespace dlock::redis
