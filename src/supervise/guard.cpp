#include "supervise/guard.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "core/error.h"
#include "posix/clock.h"
#include "posix/thread.h"
#include "posix/wait.h"
#include "supervise/process_tree.h"
#include "supervise/spawn.h"

namespace dlock {
namespace {

using Stop = Report::Stop;

bool has_terminal() {
  return static_cast<bool>(posix::Fd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
}

class Guard {
 public:
  Guard(const JobPlan& plan, Channel& channel, const Signals& signals)
      : plan_(plan), channel_(channel), signals_(signals) {
    ProcessTree::require_support();
    // Out of the caller's group, so that one kill of it misses the guard. A group that is outside
    // this PID namespace has no number, and the job could not be put back into it.
    if (!on_terminal_ || callers_group_ != 0) {
      ::setpgid(0, 0);
    }
  }

  /// Returns true when dismissed, and false when dlock has died and the job is gone.
  bool run() {
    while (true) {
      std::array waits{pollfd{channel_.descriptor(), POLLIN, 0},
                       pollfd{signals_.descriptor(), POLLIN, 0},
                       pollfd{timer_.descriptor(), POLLIN, 0}};
      posix::wait(waits, {});
      while (waits[1].revents != 0 && signals_.next()) {
      }
      if (waits[0].revents != 0 && !take_orders()) {
        return true;
      }
      if (supervising_) {
        supervise();
      }
      if (channel_.closed() && !supervising_) {
        return false;
      }
    }
  }

 private:
  /// False when dismissed.
  bool take_orders() {
    std::string text;
    while (const auto order = channel_.receive<Order>(text)) {
      switch (order->kind) {
        case Order::Kind::start:
          start(*order, text);
          break;
        case Order::Kind::extend:
          times_ = order->times;
          break;
        case Order::Kind::forward:
          forward(order->signal);
          break;
        case Order::Kind::stop:
          stop(Stop::ordered, posix::now() + order->grace);
          break;
        case Order::Kind::let_go:
          end_supervision();
          break;
        case Order::Kind::dismiss:
          return false;
      }
    }
    if (channel_.closed()) {
      stop(Stop::ordered, posix::now() + orphan_grace_);
    }
    return true;
  }

  void start(const Order& order, const std::string& variables) {
    times_ = order.times;
    orphan_grace_ = order.grace;
    if (posix::now() >= times_.term) {
      // One of us was held up after the grant.
      channel_.send(Report{.all_gone = true, .stop = Stop::deadline});
      return;
    }
    // On a terminal the job stays in the caller's group, where Ctrl-C, Ctrl-Z and /dev/tty work.
    const auto group = !on_terminal_         ? std::optional(0)
                       : callers_group_ != 0 ? std::optional(callers_group_)
                                             : std::nullopt;
    const auto spawned = spawn(plan_.command, variables, group, signals_);
    command_ = spawned.pid;
    report_.exec_error = spawned.exec_error;
    max_time_at_ = plan_.max_time ? posix::now() + *plan_.max_time : never;
    supervising_ = true;
    if (on_terminal_ && callers_group_ != 0 && callers_group_ == ::getsid(0)) {
      // No shell is there to resume the group. The kernel then ignores Ctrl-Z, but only if no
      // member has a parent elsewhere in the session. A group's leader cannot leave the session.
      ::setpgid(0, callers_group_);
      ::setsid();
    }
  }

  void forward(int signal) const {
    if (!supervising_) {
      return;
    }
    const bool whole_group = asks_to_end(signal);
    if (whole_group && on_terminal_) {
      tree_.signal_parents_group(signal);
    }
    // Once reaped, its number may be anyone's.
    if (report_.command_ended) {
      return;
    }
    if (whole_group && !on_terminal_) {
      ::killpg(command_, signal);
    }
    if (!whole_group || ::getpgid(command_) != (on_terminal_ ? callers_group_ : command_)) {
      ::kill(command_, signal);
    }
  }

  void stop(Stop why, Instant kill_at) {
    if (supervising_) {
      report_.stop = report_.stop == Stop::none ? why : report_.stop;
      tree_.stop(kill_at);
    }
  }

  void supervise() {
    // The clock comes first: a job that is found dead after its deadline may have outlived it.
    const auto now = posix::now();
    if (now >= times_.term) {
      stop(Stop::deadline, std::exchange(times_, {}).kill);
    }
    if (now >= max_time_at_) {
      stop(Stop::max_time, std::exchange(max_time_at_, never) + plan_.grace);
    }
    const auto press_at = tree_.press();
    report_.all_gone = tree_.reap([&](pid_t child, int status) {
      if (child == command_ && !report_.command_ended && !WIFSTOPPED(status)) {
        report_.command_ended = true;
        report_.wait_status = status;
      }
    });
    if (report_ != reported_) {
      channel_.send(reported_ = report_);
    }
    if (report_.all_gone) {
      end_supervision();
    } else {
      timer_.set(std::min({times_.term, max_time_at_, press_at}));
    }
  }

  void end_supervision() {
    supervising_ = false;
    timer_.set(never);
  }

  const JobPlan& plan_;
  Channel& channel_;
  const Signals& signals_;
  const bool on_terminal_ = has_terminal();
  const pid_t callers_group_ = ::getpgrp();
  ProcessTree tree_;
  posix::Timer timer_;
  pid_t command_ = 0;
  bool supervising_ = false;
  StopTimes times_;
  Instant max_time_at_ = never;
  Millis orphan_grace_{};
  Report report_;
  Report reported_;
};

}  // namespace

void run_guard(const JobPlan& plan, Channel channel, const Signals& signals,
               const posix::CommandLine& command_line) {
  const posix::AllSignalsBlocked deaf;
  // A name without "dlock" in it, so that one kill by name misses the guard.
  command_line.rename("lock-guard");
  try {
    if (!Guard(plan, channel, signals).run()) {
      plan.release_orphaned();
    }
  } catch (const Error& error) {
    channel.send(Report{.failed = true}, std::string(error.what()) + '\n' + error.remedy);
  } catch (const std::exception& error) {
    channel.send(Report{.failed = true}, error.what());
  }
  std::_Exit(0);
}

}  // namespace dlock
