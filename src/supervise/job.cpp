#include "supervise/job.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "core/text.h"
#include "posix/failure.h"

namespace dlock {
namespace {

/// The terminal sends the keyboard's signals to the whole group, and the job is in it. A hang-up
/// goes to the session's leader alone.
bool job_got_it_too(Signals::Received signal) {
  return signal.from_guard ||
         (signal.from_kernel && (signal.number != SIGHUP || ::getsid(0) != ::getpid()));
}

}  // namespace

Job::Job(JobPlan plan, const Signals& signals, const posix::CommandLine& command_line)
    : plan_(std::move(plan)),
      signals_(signals),
      channel_(fork_guard(command_line)),
      descriptors_{channel_.descriptor(), signals.descriptor(), timer_.descriptor()} {}

Channel Job::fork_guard(const posix::CommandLine& command_line) {
  auto ends = posix::socket_pair();
  // fork() would also reset the C library's locks, which one thread does not need.
  guard_ = posix::checked(::_Fork(), "start the guard process");
  if (guard_ == 0) {
    ends.first.close();
    run_guard(plan_, Channel(std::move(ends.second)), signals_, command_line);
  }
  return Channel(std::move(ends.first));
}

Job::~Job() {
  dismiss();
  int status = 0;
  while (guard_ != 0 && ::waitpid(guard_, &status, WUNTRACED) > 0 && WIFSTOPPED(status)) {
    ::kill(guard_, SIGCONT);
  }
}

void Job::start(const std::vector<Variable>& variables, StopTimes times, Millis grace_at_stake,
                std::span<const int> lifelines) {
  attend();
  if (over_) {
    throw Interrupted();
  }
  std::string text;
  for (const auto& [name, value] : variables) {
    text += name + (value ? "=" + *value : "") + '\0';
  }
  times_ = times;
  grace_at_stake_ = grace_at_stake;
  // A guard that has just died is noticed by attend().
  if (!channel_.send(Order{Order::Kind::start, times, grace_at_stake}, text, lifelines) &&
      errno != EPIPE && errno != ECONNRESET) {
    throw posix::failure("hand the job to the guard");
  }
  started_ = true;
  // They are the job's alone from now on.
  ::close(STDIN_FILENO);
  ::close(STDOUT_FILENO);
  reserve_descriptors();
}

/// Connections must not use up those that the tree needs if the guard dies.
void Job::reserve_descriptors() {
  for (auto& spare : spares_) {
    spare = posix::Fd(::fcntl(timer_.descriptor(), F_DUPFD_CLOEXEC, 0));
  }
}

void Job::dismiss() {
  if (std::exchange(dismissed_, true)) {
    return;
  }
  if (!started_ || over_) {
    channel_.send(Order{Order::Kind::dismiss});
  } else {
    ::shutdown(channel_.descriptor(), SHUT_RDWR);
  }
}

void Job::extend(StopTimes times) {
  times_ = times;
  channel_.send(Order{Order::Kind::extend, times});
}

void Job::evict(const Eviction& eviction) {
  if (!end_.eviction) {
    end_.eviction = eviction;
  }
  stop(Stop::evicted, eviction.mark ? plan_.grace : grace_at_stake_);
}

void Job::stop(Stop why, Millis grace) {
  stopping_ = true;
  channel_.send(Order{.kind = Order::Kind::stop, .grace = grace, .why = why});
}

void Job::attend() {
  // Reports are read before signals, and acted on after them: a Ctrl-C that ended the command
  // has then been seen, whichever came first.
  std::string text;
  while (const auto report = channel_.receive<Report>(text)) {
    on_report(*report, text);
  }
  while (const auto signal = signals_.next()) {
    on_signal(*signal);
  }
  descriptors_.front() = channel_.descriptor();
  if (over_) {
    return;
  }
  if (channel_.closed() && !end_.report.all_gone) {
    stand_in_for_guard();
  } else {
    settle();
  }
}

void Job::on_signal(Signals::Received signal) {
  if (signal.number == SIGCHLD) {
    reap();
  } else if (!started_) {
    if (signals_.is_heeded(signal.number)) {
      interrupted_by_ = signal.number;
      over_ = true;
    }
  } else if (asks_to_end(signal.number) || signal.number == SIGUSR1 || signal.number == SIGUSR2) {
    if (asks_to_end(signal.number) && signals_.is_heeded(signal.number)) {
      end_.signalled = true;
      last_asked_to_end_ = posix::now();
    }
    channel_.send(Order{.kind = Order::Kind::forward,
                        .signal = signal.number,
                        .group_has_it = job_got_it_too(signal)});
  }
}

void Job::on_report(const Report& report, std::string_view text) {
  if (report.failed) {
    const auto lines = split(text, '\n');
    end_.failure = Error(Error::Kind::io, std::string(lines.front()),
                         std::string(lines.size() > 1 ? lines.back() : ""));
  } else if (!over_) {
    end_.report = report;
  }
}

/// Decides whether the lock is still needed.
void Job::settle() {
  const auto& report = end_.report;
  if (report.all_gone) {
    over_ = true;
    return;
  }
  if (!report.command_ended || stopping_ || report.stop != Stop::none) {
    return;
  }
  // A command that was cut down has left unfinished work behind, not a daemon.
  const bool killed = WIFSIGNALED(report.wait_status) &&
                      (asks_to_end(WTERMSIG(report.wait_status)) || !plan_.wait_all);
  if (killed || (end_.signalled && posix::now() <= last_asked_to_end_ + plan_.grace + 50ms)) {
    stop(Stop::ordered, plan_.grace);
  } else if (!plan_.wait_all) {
    channel_.send(Order{Order::Kind::let_go});
    over_ = true;
  }
}

bool Job::reap() {
  return tree_.reap([&](pid_t child, int status) {
    if (child == guard_ && WIFSTOPPED(status)) {
      // A stopped guard keeps no deadline.
      ::kill(guard_, SIGCONT);
    } else if (child == guard_) {
      guard_ = 0;
    }
  });
}

/// The guard's orphans have come to this process, which stops them while it goes on renewing.
void Job::stand_in_for_guard() {
  if (!end_.failure) {
    end_.failure = Error(Error::Kind::internal,
                         started_ ? "the guard process was killed, so the job has been stopped"
                                  : "the guard process was killed, so the job was not started");
  }
  // Its socket closes before its children are handed over.
  if (guard_ != 0) {
    ::waitpid(std::exchange(guard_, 0), nullptr, 0);
  }
  if (!started_) {
    over_ = true;
    return;
  }
  spares_ = {};
  if (!tree_.stopping()) {
    tree_.stop(std::min(posix::now() + grace_at_stake_, times_.kill));
  }
  timer_.set(tree_.press());
  over_ = reap();
  reserve_descriptors();
}

}  // namespace dlock
