#include "supervise/spawn.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "posix/failure.h"

namespace dlock {
namespace {

using Words = std::vector<char*>;  // As exec takes them, with a null at the end.

Words words_of(const std::vector<std::string>& command) {
  Words words(command.size() + 1);
  std::ranges::transform(command, words.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  return words;
}

std::string_view name_of(std::string_view variable) {
  return variable.substr(0, variable.find('='));
}

/// Quicker than setenv, whose code a freshly forked process would first have to page in.
Words environment_with(const std::string& variables) {
  Words environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    environment.push_back(*variable);
  }
  for (std::size_t at = 0; at < variables.size(); at = variables.find('\0', at) + 1) {
    char* variable = const_cast<char*>(&variables[at]);
    const auto name = name_of(variable);
    std::erase_if(environment, [&](const char* old) { return name_of(old) == name; });
    if (name != variable) {
      environment.push_back(variable);
    }
  }
  environment.push_back(nullptr);
  return environment;
}

/// The guard sleeps until the exec, so a Ctrl-Z before then would keep it from its deadline.
/// The exec itself puts a signal that has a handler back to its default.
void refuse_to_suspend() {
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    if (std::signal(signal, [](int) {}) == SIG_IGN) {
      std::signal(signal, SIG_IGN);
    }
  }
}

/// Runs on the parent's memory, so it only makes system calls.
[[noreturn]] void become(const Words& words, const Words& environment, std::optional<pid_t> group,
                         const Signals& signals, pid_t parent, volatile int& error) {
  // The last resort, for dlock and the guard dying together.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() == parent && (!group || ::setpgid(0, *group) == 0)) {
    refuse_to_suspend();
    signals.restore();
    ::execvpe(words.front(), words.data(), environment.data());
  }
  error = errno;
  ::_exit(127);
}

/// The child joins by itself, but where vfork is a plain fork, as under TSan, it may be too late.
void put_in_group(pid_t child, std::optional<pid_t> group) {
  if (group) {
    ::setpgid(child, *group);
  }
}

}  // namespace

pid_t make_process_group() {
  const pid_t leader = ::vfork();
  if (leader == 0) {
    ::_exit(::setpgid(0, 0));  // NOLINT(clang-analyzer-unix.Vfork)
  }
  put_in_group(posix::checked(leader, "start the job"), leader);
  return leader;
}

Spawned spawn(const std::vector<std::string>& command, const std::string& variables,
              std::optional<pid_t> group, const Signals& signals) {
  const auto words = words_of(command);
  const auto environment = environment_with(variables);
  const pid_t parent = ::getpid();
  volatile int error = 0;
  // posix_spawn cannot set a death signal, and fork would copy the page tables for nothing.
  const pid_t child = ::vfork();
  if (child == 0) {
    become(words, environment, group, signals, parent, error);  // NOLINT(clang-analyzer-unix.Vfork)
  }
  put_in_group(posix::checked(child, "start the job"), group);
  return {child, error};
}

}  // namespace dlock
