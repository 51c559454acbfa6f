#include "supervise/process_tree.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <string>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/fd.h"
#include "posix/file.h"
#include "supervise/signals.h"

namespace dlock {
namespace {

constexpr Millis slowest_kills = 1s;

/// Opened once, since a job can mount another /proc over it.
int proc() {
  static const int directory =
      posix::checked(::open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /proc");
  return directory;
}

/// A process, by its directory in /proc. A signal sent through that cannot reach a later process
/// with the same number, and it works when /proc is that of an outer PID namespace. The numbers
/// here are therefore /proc's, which need not be those of kill().
///
/// Keep one at a time: with a file in it, that takes both descriptors that are sure to be free.
class Process {
 public:
  explicit Process(const std::string& name)
      : directory_(::openat(proc(), name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

  struct Family {
    pid_t self = 0;
    pid_t parent = -1;
    pid_t group = -1;
    int threads = 0;
    bool is_guard = false;
  };

  [[nodiscard]] Family family() const {
    const auto text = posix::read_file(directory_.get(), "stat", 1024).value_or("");
    // The name comes second, in brackets, and may hold anything.
    const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), ' ');
    const auto field = [&](std::size_t number) {
      return number - 2 < fields.size() ? parse_integer<int>(fields[number - 2]).value_or(-1) : -1;
    };
    // A guard blocks every signal, which a job that only has its name does not.
    const bool is_guard = text.find(fmt::format("({}) ", guard_title)) != std::string::npos &&
                          (field(32) & 1 << (SIGURG - 1)) != 0;
    return {parse_integer<pid_t>(text.substr(0, text.find(' '))).value_or(0), field(4), field(5),
            field(20), is_guard};
  }

  [[nodiscard]] std::vector<pid_t> children(const Family& family) const {
    constexpr std::size_t most = std::size_t{64} << 20;
    using Names = std::vector<std::string>;
    const auto threads = family.threads == 1
                             ? Names{std::to_string(family.self)}
                             : posix::list_directory(directory_.get(), "task").value_or(Names{});
    std::vector<pid_t> found;
    for (const auto& thread : threads) {
      const auto path = fmt::format("task/{}/children", thread);
      const auto text = posix::read_file(directory_.get(), path, most).value_or("");
      for (const auto number : split(text, ' ')) {
        if (const auto child = parse_integer<pid_t>(number)) {
          found.push_back(*child);
        }
      }
    }
    return found;
  }

  void send(int signal) const {
    siginfo_t info{.si_signo = signal, .si_code = SI_QUEUE};
    info.si_pid = ::getpid();
    info.si_uid = ::getuid();
    info.si_int = guards_mark;
    ::syscall(SYS_pidfd_send_signal, directory_.get(), signal, &info, 0);
  }

 private:
  posix::Fd directory_;
};

std::vector<pid_t> own_children() {
  const Process self("self");
  return self.children(self.family());
}

bool can_list_children() {
  // The kernel would have to make this process's entries first, and those of PID 1 are cached.
  // They are hidden where /proc has hidepid.
  char digit = 0;
  return ::readlinkat(proc(), "self", &digit, 1) == 1 &&
         (::faccessat(proc(), "1/task/1/children", R_OK, 0) == 0 ||
          ::faccessat(proc(), "thread-self/children", R_OK, 0) == 0);
}

using Choice = std::function<bool(const Process::Family&)>;

/// With hidepid, /proc hides a process that may not be traced, such as a setgid one. A child's
/// number is safe to use until it is reaped, and its own children come to us when it has died.
bool signal_hidden_child(pid_t child, std::initializer_list<int> signals, const Choice& chosen) {
  return chosen({.self = child, .group = ::getpgid(child)}) &&
         std::ranges::all_of(signals, [&](int signal) {
           return ::sigqueue(child, signal, {.sival_int = guards_mark}) == 0;
         });
}

/// Parents first, so that none starts its next step on seeing a child die. Returns whether it has
/// signalled one whose children it could not list.
bool signal_each(const std::vector<pid_t>& spared, std::initializer_list<int> signals,
                 const Choice& chosen) {
  const pid_t self = Process("self").family().self;
  std::set<pid_t> ours{self};
  auto pending = own_children();
  std::erase_if(pending, [&](pid_t pid) { return std::ranges::count(spared, pid) != 0; });
  const std::set<pid_t> direct(pending.begin(), pending.end());
  bool met_hidden = false;
  while (!pending.empty()) {
    const pid_t number = pending.back();
    pending.pop_back();
    const Process process(std::to_string(number));
    const auto family = process.family();
    if (family.self == 0 && direct.contains(number) && self == ::getpid()) {
      met_hidden |= signal_hidden_child(number, signals, chosen);
    }
    // The number may have passed to a stranger since it was listed.
    if (!ours.contains(family.parent) || !ours.insert(family.self).second) {
      continue;
    }
    // Listed before the signal, which may hand them to another parent.
    const auto children = process.children(family);
    pending.insert(pending.end(), children.begin(), children.end());
    for (const int signal : signals) {
      if (chosen(family)) {
        process.send(signal);
      }
    }
  }
  return met_hidden;
}

}  // namespace

ProcessTree::ProcessTree() {
  proc();
  posix::checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become the reaper of the job's processes");
  if (siginfo_t any{}; ::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0) {
    spared_ = own_children();
  }
}

void ProcessTree::require_support() {
  // Only a kernel that has the call, and allows it, complains of the descriptor.
  const bool can_signal = ::syscall(SYS_pidfd_send_signal, -1, 0, nullptr, 0) < 0 && errno == EBADF;
  if (!can_signal || !can_list_children()) {
    throw Error(Error::Kind::io,
                fmt::format("cannot find or signal processes through /proc, so a job could not be "
                            "stopped: {}",
                            posix::error_text(errno)),
                "dlock needs /proc, and Linux 5.3 or later with CONFIG_PROC_CHILDREN");
  }
}

bool ProcessTree::reap(const std::function<void(pid_t, int)>& changed) const {
  int status = 0;
  pid_t child = 0;
  while ((child = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
    changed(child, status);
  }
  // Orphans come to us, so having no child means having no descendant.
  const auto is_spared = [&](pid_t pid) { return std::ranges::count(spared_, pid) != 0; };
  return child < 0 ||
         (stopping_ && !spared_.empty() && std::ranges::all_of(own_children(), is_spared));
}

void ProcessTree::signal_parents_group(int signal) const {
  const auto parent = Process("self").family().parent;
  const auto group = Process(std::to_string(parent)).family().group;
  signal_each(spared_, {signal}, [&](const Process::Family& one) { return one.group == group; });
}

void ProcessTree::stop(Instant kill_at) {
  kill_at_ = std::min(kill_at_, kill_at);
  if (!stopping_ && posix::now() < kill_at) {
    // A stopped process cannot act on TERM.
    signal_each(spared_, {SIGTERM, SIGCONT}, [](const Process::Family&) { return true; });
  }
  stopping_ = true;
}

Instant ProcessTree::press() {
  if (posix::now() >= kill_at_) {
    // The guard of a nested run does no work, and gets a moment to release its own locks.
    const bool more_to_find = signal_each(spared_, {SIGKILL}, [&](const Process::Family& one) {
      return !one.is_guard || kill_interval_ == slowest_kills;
    });
    kill_at_ = posix::now() + kill_interval_;
    kill_interval_ = std::min(kill_interval_ * (more_to_find ? 1 : 2), slowest_kills);
  }
  return kill_at_;
}

}  // namespace dlock
