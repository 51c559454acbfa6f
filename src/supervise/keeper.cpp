#include "supervise/keeper.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>

#include "posix/failure.h"
#include "posix/process.h"
#include "posix/wait.h"

namespace dlock {
namespace {

bool send_signal(const posix::Fd& process, int signal) {
  return ::syscall(SYS_pidfd_send_signal, process.get(), signal, nullptr, 0) == 0;
}

bool is_readable(const posix::Fd& descriptor) {
  return descriptor && posix::wait_readable(descriptor.get(), {Instant{}});
}

posix::Fd open_process(std::optional<pid_t> pid) {
  if (!pid) {
    return {};
  }
  posix::Fd process(static_cast<int>(::syscall(SYS_pidfd_open, *pid, 0)));
  if (process ? is_readable(process) : errno == ESRCH || errno == EINVAL || errno == ENOENT) {
    throw usage_error(fmt::format("--pid: there is no process {}", *pid),
                      "give the script's own, with --pid $$");
  }
  if (!process) {
    throw posix::failure("watch the process of --pid");
  }
  if (!send_signal(process, 0) && errno == EPERM) {
    throw Error(
        Error::Kind::denied,
        fmt::format("--pid: process {} is another user's, so it could not be told of a loss", *pid),
        "run dlock as that user, or use --max-time instead");
  }
  return process;
}

[[noreturn]] void stand_in_for(pid_t keeper, const posix::Fd& channel, const Signals& signals) {
  std::optional<int> signalled;
  std::array waits{pollfd{channel.get(), POLLIN, 0}, pollfd{signals.descriptor(), POLLIN, 0}};
  while (waits[0].revents == 0) {
    posix::wait(waits, {});
    while (const auto signal = signals.next()) {
      if (signals.is_heeded(signal->number)) {
        signalled = signal->number;
        ::kill(keeper, signal->number);
      }
    }
  }
  if (char ready = 0; ::read(channel.get(), &ready, 1) == 1) {
    if (!signalled) {
      std::_Exit(0);
    }
    // The caller is told of no success, so the lock must go. A keeper that holds ignores USR1.
    ::kill(keeper, SIGTERM);
  }
  int status = 0;
  ::waitpid(keeper, &status, 0);
  if (signalled || WIFSIGNALED(status)) {
    posix::die_of(signalled.value_or(WTERMSIG(status)));
  }
  std::_Exit(WEXITSTATUS(status));
}

}  // namespace

Keeper::Keeper(std::optional<pid_t> watched) : watched_(open_process(watched)) {
  auto ends = posix::socket_pair();
  if (const pid_t child = posix::checked(::fork(), "start the keeper"); child != 0) {
    ends.second.close();
    stand_in_for(child, ends.first, signals_);
  }
  parent_ = std::move(ends.second);
  descriptors_ = {parent_.get(), watched_.get(), signals_.descriptor(), timer_.descriptor()};
}

void Keeper::detach(StopTimes times, Millis grace, std::optional<Millis> max_time) {
  if (posix::now() >= times.kill) {
    throw Error(Error::Kind::lost, "the lease ran out before its token could be printed");
  }
  times_ = times;
  grace_ = grace;
  max_time_at_ = max_time ? posix::now() + *max_time : never;
  set_timer();
  ::setsid();
  posix::checked(::chdir("/"), "leave the working directory");
  posix::drop_standard_descriptors();
  // If the parent has died, no one has been told that the lock is held.
  over_ = over_ || ::send(parent_.get(), "", 1, MSG_NOSIGNAL) != 1;
  parent_.close();
  descriptors_.front() = -1;
}

void Keeper::extend(StopTimes times) {
  times_ = times;
  set_timer();
}

void Keeper::evict(const Eviction& eviction) {
  const bool released = eviction.mark && eviction.mark->kind == Mark::Kind::released;
  if (!released) {
    give_notice();
  }
  over_ = over_ || released || !eviction.mark;
}

void Keeper::attend() {
  while (const auto signal = signals_.next()) {
    if (parent_ ? signals_.is_heeded(signal->number) : asks_to_end(signal->number)) {
      ended_by_ = signal->number;
      over_ = true;
    }
  }
  over_ = over_ || is_readable(parent_) || is_readable(watched_);
  const auto now = posix::now();
  if (!over_ && now >= notice_at()) {
    give_notice();
  }
  over_ = over_ || now >= leave_at_.value_or(never);
}

/// Tells the watched process, and keeps the lock a little longer for it to end.
void Keeper::give_notice() {
  if (!watched_) {
    over_ = true;
  } else if (!leave_at_) {
    for (const int signal : {SIGTERM, SIGCONT}) {
      send_signal(watched_, signal);
    }
    leave_at_ = posix::now() + grace_;
    set_timer();
  }
}

Instant Keeper::notice_at() const {
  // With no one to warn, the lease is worth renewing to its end.
  return std::min(watched_ ? times_.term : times_.kill, max_time_at_);
}

void Keeper::set_timer() const {
  timer_.set(leave_at_.value_or(notice_at()));
}

}  // namespace dlock
