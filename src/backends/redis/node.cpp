#include "backends/redis/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "posix/clock.h"
#include "posix/random.h"
#include "posix/wait.h"

namespace dlock::redis {

Command wait_for_replicas(const Settings& settings, Millis at_most) {
  // A timeout of 0 would mean none.
  return {"WAIT", std::to_string(settings.replicas),
          std::to_string(std::max(at_most, 1ms).count())};
}

void expect_replicas(const Reply& reply, const Address& from, const Settings& settings) {
  throw_if_error(reply, from, settings.login);
  if (reply.integer() < settings.replicas) {
    throw NoAnswer(fmt::format("{}: {} replicas confirmed the lock, and replicas={} must",
                               from.text(), reply.integer(), settings.replicas));
  }
}

Node::Node(Address address, const Settings& settings)
    : address_(std::move(address)), settings_(settings) {}

void Node::start(std::vector<Request> batch, Deadline deadline) {
  catch_up();
  if (!connection_) {
    connect();
  }
  batch_ = std::move(batch);
  answers_.assign(batch_.size(), {});
  due_ = deadline.at;
  for (std::size_t index = 0; index < batch_.size(); ++index) {
    send(index, false);
  }
  send_wait();
}

std::optional<std::vector<Answer>> Node::advance() {
  try {
    receive();
    if (awaited_.empty() && !lacked_script_.empty()) {
      // The first brings the script for the rest, if it is the copy that they ask for.
      const bool stays_loaded = past_guard_ || settings_.restart_guard == 0ms;
      for (const auto index : std::exchange(lacked_script_, {})) {
        send(index, awaited_.empty() || !stays_loaded);
      }
      send_wait();
    }
  } catch (...) {
    disconnect();
    throw;
  }
  return awaited_.empty() ? std::optional(std::move(answers_)) : std::nullopt;
}

std::vector<Answer> Node::call(std::vector<Request> batch, Deadline deadline) {
  start(std::move(batch), deadline);
  while (true) {
    if (auto answers = advance()) {
      return std::move(*answers);
    }
    if (posix::passed(deadline) || !connection_->wait(deadline)) {
      // An interrupt says nothing against the connection, and the release will need it.
      if (!deadline.interrupted()) {
        disconnect();
      }
      throw NoAnswer(address_.text() + ": no reply in time");
    }
  }
}

bool Node::catch_up() {
  std::ranges::fill(awaited_, Awaited{});
  lacked_script_.clear();
  unconfirmed_ = false;
  try {
    if (connection_) {
      receive();
    }
  } catch (const std::runtime_error&) {
    // It was closed while idle, which need not cost the next batch an attempt.
    disconnect();
  }
  return connection_ && awaited_.empty();
}

void Node::disconnect() {
  connection_.reset();
  awaited_.clear();
}

Command Node::command_for(const Request& request) const {
  return request.keys ? call_cached_script(request, caller()) : request.words;
}

void Node::connect() {
  settings_.trace("connecting to " + address_.text());
  connection_.emplace(address_, settings_.login);
  connection_id_ = posix::random_hex(8);
  first_reply_.reset();
  past_guard_ = false;
}

void Node::send(std::size_t index, bool with_script) {
  const Request& request = batch_[index];
  if (request.asking) {
    connection_->send({"ASKING"});
    awaited_.emplace_back();
  }
  connection_->send(with_script ? call_with_script(request, caller()) : command_for(request));
  awaited_.push_back({Awaited::Kind::request, index});
}

void Node::send_wait() {
  if (settings_.replicas > 0 && std::ranges::any_of(batch_, &Request::replicated)) {
    // Short of the deadline, so that the caller learns why it failed and has time to ask elsewhere.
    const auto left = std::min<BootClock::duration>(due_ - posix::now(), 2s);
    connection_->send(wait_for_replicas(settings_, to_millis(left) / 2));
    awaited_.push_back({Awaited::Kind::replicas});
  }
}

void Node::receive() {
  std::vector<Reply> replies;
  try {
    replies = connection_->advance();
  } catch (...) {
    reached_ = reached_ || stream().connected();
    throw;
  }
  reached_ = reached_ || stream().connected();
  for (auto& reply : replies) {
    first_reply_ = first_reply_.value_or(posix::now());
    take(std::move(reply));
  }
}

void Node::take(Reply reply) {
  const Awaited awaited = awaited_.front();
  awaited_.pop_front();
  if (awaited.kind == Awaited::Kind::replicas && unconfirmed_ && lacked_script_.empty()) {
    expect_replicas(reply, address_, settings_);
  }
  if (awaited.kind != Awaited::Kind::request) {
    return;
  }
  const Request& request = batch_[awaited.index];
  Answer& answer = answers_[awaited.index];
  if (request.keys && reply.is_error("NOSCRIPT")) {
    lacked_script_.push_back(awaited.index);
  } else if (!request.keys || reply.is_error()) {
    // A server that refuses a login or a client hangs up before it has answered the rest.
    if (reply.is_error("NOAUTH") || reply.is_error("ERR Protocol") || reply.is_error("DENIED")) {
      throw_if_error(reply, address_, settings_.login);
    }
    answer.result = std::move(reply);
  } else {
    answer = Answer::parse(std::move(reply));
    past_guard_ = past_guard_ || answer.closed_for == 0ms;
    unconfirmed_ = unconfirmed_ || request.replicated;
  }
}

Caller Node::caller() const {
  const Millis age = first_reply_ ? to_millis(posix::now() - *first_reply_) : 0ms;
  return {settings_.restart_guard, age, connection_id_, past_guard_};
}

}  // namespace dlock::redis
