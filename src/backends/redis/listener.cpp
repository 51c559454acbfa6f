#include "backends/redis/listener.h"

#include <fmt/core.h>

#include <utility>

#include "core/error.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::redis {
namespace {

constexpr Millis pause_after_failures = 250ms;
constexpr Millis allowed_delay = 3s;

}  // namespace

Command Listener::pop(const std::vector<std::string>& lists, Millis at_most) {
  Command command{"BLPOP"};
  command.insert(command.end(), lists.begin(), lists.end());
  // Some versions round down to whole milliseconds, and 0 would mean for ever.
  const auto millis = std::max(at_most, 2ms).count();
  command.push_back(fmt::format("{}.{:03}", millis / 1000, millis % 1000));
  return command;
}

bool Listener::is_on(const Address& address, const std::string& topic) const {
  return topic_ == topic && address_ == address;
}

void Listener::start(const Address& address, std::string topic, std::vector<Command> pipeline,
                     Millis blocks_for) {
  stop();
  if (address != address_) {
    connection_.reset();
    address_ = address;
  }
  topic_ = std::move(topic);
  unsent_ = std::move(pipeline);
  replies_.clear();
  overdue_ = std::max(posix::now(), paused_until_) + blocks_for + allowed_delay;
}

Listener::Outcome Listener::wait(Deadline deadline) {
  if (posix::now() < paused_until_) {
    posix::sleep_until(deadline.capped(paused_until_));
    if (posix::passed(deadline)) {
      return Outcome::listening;
    }
  }
  try {
    if (!receive(deadline)) {
      return Outcome::listening;
    }
    topic_.reset();
    failed_last_time_ = false;
    return Outcome::answered;
  } catch (const std::runtime_error& failure) {
    if (std::exchange(failed_last_time_, true)) {
      paused_until_ = posix::now() + pause_after_failures;
    } else {
      settings_.trace(fmt::format("cannot listen for changes: {}", failure.what()));
    }
    stop();
    return Outcome::failed;
  }
}

void Listener::stop() {
  if (topic_) {
    topic_.reset();
    connection_.reset();
  }
}

bool Listener::receive(Deadline deadline) {
  if (!connection_) {
    connection_.emplace(address_, settings_.login);
  }
  for (const auto& command : std::exchange(unsent_, {})) {
    connection_->send(command);
  }
  do {
    for (auto& reply : connection_->advance()) {
      throw_if_error(reply, address_, settings_.login);
      replies_.push_back(std::move(reply));
    }
    if (connection_->unanswered() == 0) {
      return true;
    }
    if (posix::now() >= overdue_) {
      throw NoAnswer(address_.text() + ": no reply in time");
    }
    connection_->wait(deadline.capped(overdue_));
  } while (!posix::passed(deadline));
  return false;
}

}  // namespace dlock::redis
