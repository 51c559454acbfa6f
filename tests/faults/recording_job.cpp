// The fault suite's job. Usage: recording_job HISTORY RUN MILLISECONDS STATUS
//
// It writes to the history that it is alive for as long as it is. It is as hard to stop as a job
// can be: it ignores TERM, and a child in a session of its own does the writing.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "posix/clock.h"
#include "posix/file.h"
#include "posix/process.h"
#include "posix/wait.h"

int main(int argc, char** argv) {
  using namespace dlock;
  if (argc != 5) {
    return 2;
  }
  std::signal(SIGTERM, SIG_IGN);
  const int history = ::open(argv[1], O_WRONLY | O_APPEND);
  const auto record = [&](std::string_view event, const std::string& fields = "") {
    const auto line = fmt::format(R"({{"ns":{},"event":"{}","run":{}{}}})"
                                  "\n",
                                  posix::now().time_since_epoch().count(), event, argv[2], fields);
    if (!posix::write_all(history, line)) {
      std::abort();
    }
  };
  record("start", fmt::format(R"(,"token":{},"slot":{})",
                              posix::environment("DLOCK_FENCING_TOKEN").value_or("null"),
                              posix::environment("DLOCK_SLOT").value_or("null")));
  const auto end = posix::now() + Millis(std::atoi(argv[3]));
  if (::fork() == 0) {
    ::setsid();
    while (posix::now() < end) {
      record("beat");
      posix::sleep_until({std::min(end, posix::now() + 5ms)});
    }
    return 0;
  }
  ::wait(nullptr);
  record("end");
  return std::atoi(argv[4]);
}
