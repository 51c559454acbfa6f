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

bool has_terminal() {
  return static_cast<bool>(posix::Fd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
}

class Guard {
 public:
  Guard(const JobPlan& plan, Channel& channel, const Signals& signals)
      : plan_(plan), channel_(channel), signals_(signals) {
    ProcessTree::require_support();
    // Out of the caller's group, so that one kill of it misses the guard.
    if (group_ != 0) {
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
          forward(*order);
          break;
        case Order::Kind::stop:
          stop(order->why, posix::now() + order->grace);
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
    const auto spawned = spawn(plan_.command, variables,
                               group_ != 0 ? std::optional(group_) : std::nullopt, signals_);
    command_ = spawned.pid;
    report_.exec_error = spawned.exec_error;
    max_time_at_ = plan_.max_time ? posix::now() + *plan_.max_time : never;
    supervising_ = true;
    // A pipe that the job closes must be seen to close, and the tree needs two descriptors.
    ::close(STDIN_FILENO);
    ::close(STDOUT_FILENO);
    if (on_terminal_ && group_ != 0) {
      // While a member has a parent elsewhere in the session, the kernel takes it that a shell can
      // resume the group, and leaves it stopped for ever. A group's leader cannot leave a session.
      ::setpgid(0, group_);
      ::setsid();
    }
  }

  void forward(const Order& order) const {
    if (!supervising_) {
      return;
    }
    // Once the command is reaped, its number and its group's may be anyone's.
    const bool runs = !report_.command_ended;
    const bool in_group = runs && ::getpgid(command_) == group_;
    const bool for_group = asks_to_end(order.signal);
    if (for_group && !order.group_has_it) {
      if (on_terminal_) {
        tree_.signal_parents_group(order.signal);
      } else if (in_group) {
        ::killpg(group_, order.signal);
      }
    }
    if (runs && !(for_group && in_group)) {
      // It may lead a group of its own by now.
      ::kill(for_group && ::getpgid(command_) == command_ ? -command_ : command_, order.signal);
    }
  }

  void stop(Stop why, Instant kill_at) {
    if (supervising_) {
      if (report_.stop == Stop::none || (why == Stop::deadline && report_.stop != Stop::evicted)) {
        report_.stop = why;
      }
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
  ProcessTree tree_;

  /// The job's. On a terminal it is the caller's, where Ctrl-C, Ctrl-Z and /dev/tty just work.
  /// That is 0 if it is outside this PID namespace, and can then be inherited but not joined.
  const pid_t group_ = on_terminal_ ? ::getpgrp() : make_process_group();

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
  command_line.rename(guard_title);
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
