#include "supervise/spawn.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>

#include "posix/failure.h"

namespace dlock {
namespace {

/// Runs on the parent's memory, so it only makes system calls.
[[noreturn]] void become(char* const* words, std::optional<pid_t> group, const Signals& signals,
                         pid_t parent, volatile int& error) {
  // The last resort, for dlock and the guard dying together.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() == parent && (!group || ::setpgid(0, *group) == 0)) {
    signals.restore();
    ::execvp(words[0], words);
  }
  error = errno;
  ::_exit(127);
}

}  // namespace

Spawned spawn(const std::vector<std::string>& command, std::optional<pid_t> group,
              const Signals& signals) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const auto& word : command) {
    words.push_back(const_cast<char*>(word.c_str()));
  }
  words.push_back(nullptr);
  const pid_t parent = ::getpid();
  volatile int error = 0;
  // posix_spawn cannot set a death signal, and fork would copy the page tables for nothing.
  const pid_t child = ::vfork();
  if (child == 0) {
    become(words.data(), group, signals, parent, error);  // NOLINT(clang-analyzer-unix.Vfork)
  }
  return {posix::checked(child, "start the job"), error};
}

}  // namespace dlock
