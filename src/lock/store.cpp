#include "lock/store.h"

#include <fmt/core.h>

#include <algorithm>

#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock {

Store::Store(std::unique_ptr<Backend> backend, BackendConfig config, Millis patience)
    : backend_(std::move(backend)), config_(std::move(config)), patience_(patience) {}

Deadline Store::deadline(Interrupt* interrupt) const {
  return {posix::now() + patience_ * 9 / 10, interrupt};
}

LockState Store::read(const Name& name) const {
  return ask([&](Backend& backend, Deadline attempt) { return backend.read(name, attempt); });
}

Queue Store::holders(const Name& name, const EntryFilter& wanted, Interrupt* interrupt) const {
  for (bool told = false;; told = true) {
    auto lock = ask(deadline(interrupt), [&](Backend& backend, Deadline attempt) {
      return backend.read(name, attempt);
    });
    lock.queue.resize(count_holders(lock.queue));
    std::erase_if(lock.queue, std::not_fn(wanted));
    if (!lock.queue.empty() || !lock.recovering) {
      return std::move(lock.queue);
    }
    if (!told) {
      tell_of_recovery_();
    }
    const Deadline pause{posix::now() + 200ms, interrupt};
    posix::sleep_until(pause);
    if (pause.interrupted()) {
      throw Interrupted();
    }
  }
}

Standing Store::leave(Deadline give_up) const {
  return ask(give_up, [](Backend& backend, Deadline attempt) { return backend.leave(attempt); });
}

void Store::withdraw() const noexcept {
  try_to_leave(std::min(patience_, 1500ms));
}

void Store::withdraw_in_haste() const noexcept {
  try_to_leave(std::min(patience_ / 12, 1500ms));
}

void Store::try_to_leave(Millis limit) const noexcept {
  try {
    leave({posix::now() + limit});
  } catch (const std::exception& failure) {
    trace(fmt::format("could not leave the queue: {}", failure.what()));
  }
}

Store::Attempts::Attempts(const Store& store, Deadline give_up)
    : store_(store), give_up_(give_up), length_(1s) {}

Deadline Store::Attempts::next() {
  return current_ = give_up_.capped(posix::now() + length_);
}

void Store::Attempts::pause_or_throw(const NoAnswer& silence) {
  // The last attempt is cut short, so an earlier one tells more.
  if (cause_.empty() || !posix::passed(give_up_)) {
    cause_ = silence.what();
  }
  if (!give_up_.interrupted()) {
    store_.trace(fmt::format("no answer: {}", silence.what()));
  }
  if (posix::passed(current_)) {
    length_ = std::min(length_ * 2, std::max(store_.patience_, length_));
  } else {
    posix::sleep_until(give_up_.capped(posix::now() + pause_));
    pause_ = std::min(pause_ * 2, 250ms);
  }
  if (give_up_.interrupted()) {
    throw Interrupted();
  }
  if (posix::passed(give_up_)) {
    throw Error(
        Error::Kind::unavailable,
        fmt::format("{} is unavailable: {}", store_.url().display(), cause_),
        "check that the store is running and can be reached; --connect-timeout waits longer");
  }
}

}  // namespace dlock
