#include "supervise/signals.h"

#include <sys/signalfd.h>

#include <algorithm>

#include "posix/failure.h"

namespace dlock {
namespace {

constexpr std::array passed_on{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

}  // namespace

bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

// While CHLD is ignored, children are reaped unseen and their status is lost.
Signals::Signals() : caller_ignores_children_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  for (const int signal : passed_on) {
    ::sigaddset(&wanted, signal);
  }
  ::sigaddset(&wanted, SIGCHLD);
  // CONT ends a wait, whose timeout has stood still while the process was stopped. The other two
  // would kill dlock for writing a message.
  for (const int signal : {SIGCONT, SIGPIPE, SIGXFSZ}) {
    ::sigaddset(&wanted, signal);
  }
  input_ = posix::Fd(
      posix::checked(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "listen for signals"));
  descriptors_ = {input_.get()};
  ::pthread_sigmask(SIG_BLOCK, &wanted, &callers_mask_);
}

std::optional<Signals::Received> Signals::next() const {
  signalfd_siginfo info{};
  if (::read(input_.get(), &info, sizeof info) != sizeof info) {
    return std::nullopt;
  }
  return Received{static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL,
                  info.ssi_code == SI_QUEUE && info.ssi_int == guards_mark};
}

bool Signals::is_heeded(int signal) const {
  struct sigaction action {};
  return std::ranges::find(passed_on, signal) != passed_on.end() &&
         ::sigismember(&callers_mask_, signal) == 0 && ::sigaction(signal, nullptr, &action) == 0 &&
         action.sa_handler != SIG_IGN;
}

void Signals::restore() const noexcept {
  if (caller_ignores_children_) {
    std::signal(SIGCHLD, SIG_IGN);
  }
  ::sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
}

void Signals::attend() {
  while (const auto signal = next()) {
    if (!ended_by_ && is_heeded(signal->number)) {
      ended_by_ = signal->number;
    }
  }
}

}  // namespace dlock
