#include "backends/etcd/members.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::etcd {
namespace {

// How long a member may stay silent before the next is asked too.
constexpr Millis usual_patience = 250ms;
constexpr Millis least_patience = 50ms;

// A shorter silence than this, cut off by a deadline, says nothing against a connection.
constexpr Millis suspect_silence = 100ms;

/// The requests, as sent to one member.
class Attempt {
 public:
  Attempt(std::unique_ptr<Connection> connection, std::span<const Request> requests,
          std::string_view token)
      : connection_(std::move(connection)) {
    for (const auto& request : requests) {
      calls_.push_back(connection_->call(request, token));
    }
  }

  [[nodiscard]] net::Stream& stream() const { return connection_->stream(); }
  [[nodiscard]] bool complete() const { return replies_.size() == calls_.size(); }
  [[nodiscard]] bool may_take_effect() const { return stream().connected() && !turned_away_; }

  /// True if replies came. Throws NoAnswer if this member will not serve.
  bool advance() {
    connection_->advance();
    const auto had = replies_.size();
    while (!complete() && calls_[replies_.size()]->status) {
      replies_.push_back(reply_to(*calls_[replies_.size()]));
    }
    return replies_.size() > had;
  }

  std::vector<Reply> take_replies() { return std::move(replies_); }

  std::unique_ptr<Connection> take_connection() {
    for (const auto& call : calls_) {
      connection_->cancel(*call);
    }
    return std::move(connection_);
  }

 private:
  Reply reply_to(Call& call) {
    const auto verdict = judge(*call.status);
    if (verdict == Verdict::turned_away || verdict == Verdict::unknown) {
      turned_away_ = verdict == Verdict::turned_away;
      throw NoAnswer(fmt::format("{}: {}", stream().peer(), printable(call.status->message)));
    }
    return {*call.status, call.replies.next().value_or("")};
  }

  std::unique_ptr<Connection> connection_;
  std::vector<std::shared_ptr<Call>> calls_;
  std::vector<Reply> replies_;
  bool turned_away_ = false;
};

}  // namespace

/// One call of ask().
class Members::Race {
 public:
  Race(Members& members, std::span<const Request> requests, std::string_view token,
       Deadline deadline)
      : members_(members),
        requests_(requests),
        token_(token),
        deadline_(deadline),
        patience_(std::min(std::max(usual_patience, 2 * members.last_latency_),
                           std::max(least_patience, to_millis(deadline.at - began_) / 2))),
        lanes_(members.endpoints_.size()),
        next_(members.preferred_),
        untried_(lanes_.size()) {}

  std::vector<Reply> run() {
    if (members_.connection_) {
      enter(std::move(members_.connection_));
    }
    while (true) {
      if (posix::now() >= next_start_) {
        start_another();
      }
      for (std::size_t member = 0; member < lanes_.size(); ++member) {
        if (advance(lanes_[member])) {
          return won_by(member);
        }
      }
      const auto streams = open_streams();
      if ((streams.empty() && untried_ == 0) || posix::passed(deadline_)) {
        give_up();
      }
      net::Stream::wait_any(streams, deadline_.capped(next_start_));
    }
  }

 private:
  struct Lane {
    std::optional<Attempt> attempt;
    std::string failure;
    bool refused = false;
  };

  void enter(std::unique_ptr<Connection> connection) {
    lanes_[next_].attempt.emplace(std::move(connection), requests_, token_);
    latest_ = std::exchange(next_, after(next_));
    next_start_ = posix::now() + patience_;
  }

  /// Members that failed get further turns for as long as another is being waited for.
  void start_another() {
    for (std::size_t step = 0; step < lanes_.size(); ++step, next_ = after(next_)) {
      if (!lanes_[next_].attempt) {
        untried_ -= untried_ > 0 ? 1 : 0;
        enter(std::make_unique<Connection>(members_.endpoints_[next_], members_.tls_));
        return;
      }
    }
    next_start_ = never;
  }

  /// True once the lane has all its replies.
  bool advance(Lane& lane) {
    if (!lane.attempt) {
      return false;
    }
    try {
      if (lane.attempt->advance()) {
        next_start_ = posix::now() + patience_;
      }
      return lane.attempt->complete();
    } catch (const NoAnswer& failure) {
      fail(lane, failure.what());
    } catch (const Error& refusal) {
      lane.refused = true;
      fail(lane, refusal.what());
      // One member's bad certificate must not hide the others, but most members' is final.
      const auto refusals = std::ranges::count(lanes_, true, &Lane::refused);
      if (static_cast<std::size_t>(refusals) * 2 > lanes_.size()) {
        throw;
      }
    }
    return false;
  }

  void fail(Lane& lane, const std::string& why) {
    members_.trace_(why);
    lane.failure = why;
    count_if_stray(lane);
    lane.attempt.reset();
    next_start_ = posix::now() + (untried_ > 0 ? 0ms : patience_);
  }

  void count_if_stray(const Lane& lane) {
    if (lane.attempt && lane.attempt->may_take_effect() &&
        std::ranges::any_of(requests_, &Request::writes)) {
      ++members_.stray_writes_;
    }
  }

  void prefer(std::size_t member) {
    members_.preferred_ = member;
    members_.connection_ = lanes_[member].attempt->take_connection();
    lanes_[member].attempt.reset();
  }

  std::vector<Reply> won_by(std::size_t member) {
    if (std::exchange(members_.last_to_answer_, member) != member) {
      members_.trace_("moved to the etcd member " + members_.endpoints_[member].text());
    }
    auto replies = lanes_[member].attempt->take_replies();
    prefer(member);
    members_.last_latency_ = untried_ == lanes_.size() ? to_millis(posix::now() - began_) : 0ms;
    for (const auto& lane : lanes_) {
      count_if_stray(lane);
    }
    return replies;
  }

  [[noreturn]] void give_up() {
    std::vector<std::string> failures;
    for (const auto& lane : lanes_) {
      count_if_stray(lane);
      if (!lane.failure.empty()) {
        failures.push_back(lane.failure);
      } else if (lane.attempt) {
        failures.push_back(lane.attempt->stream().peer() + ": no answer");
      }
    }
    const bool cut_short = deadline_.interrupted() || posix::now() - began_ < suspect_silence;
    if (cut_short && lanes_[latest_].attempt) {
      prefer(latest_);
    } else {
      members_.preferred_ = next_;
    }
    throw NoAnswer(join(failures, "; "));
  }

  [[nodiscard]] std::vector<net::Stream*> open_streams() const {
    std::vector<net::Stream*> streams;
    for (const auto& lane : lanes_) {
      if (lane.attempt) {
        streams.push_back(&lane.attempt->stream());
      }
    }
    return streams;
  }

  [[nodiscard]] std::size_t after(std::size_t member) const { return (member + 1) % lanes_.size(); }

  Members& members_;
  std::span<const Request> requests_;
  std::string_view token_;
  Deadline deadline_;
  Instant began_ = posix::now();
  Millis patience_;
  std::vector<Lane> lanes_;  // One for each member.
  std::size_t next_;
  std::size_t latest_ = 0;
  std::size_t untried_;  // How many new connections may be made without a pause.
  Instant next_start_{};
};

Members::Members(std::vector<Endpoint> endpoints, std::shared_ptr<net::TlsContext> tls, Trace trace)
    : endpoints_(std::move(endpoints)), tls_(std::move(tls)), trace_(std::move(trace)) {}

std::vector<Reply> Members::ask(std::span<const Request> requests, std::string_view token,
                                Deadline deadline) {
  // A write sent on a connection that has closed meanwhile would count as a stray one.
  advance_connection();
  return Race(*this, requests, token, deadline).run();
}

bool Members::listen(Deadline deadline) {
  connection_->settle();
  const std::array streams{&connection_->stream()};
  if (!net::Stream::wait_any(streams, deadline)) {
    return false;
  }
  advance_connection();
  return true;
}

void Members::advance_connection() {
  try {
    if (connection_) {
      connection_->advance();
    }
  } catch (const NoAnswer& failure) {
    trace_(failure.what());
    connection_.reset();
  }
}

}  // namespace dlock::etcd
