#include "cli/job_exit.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/text.h"
#include "posix/failure.h"

namespace dlock {
namespace {

std::string hint_for(const std::string& program, int error) {
  const bool exists = ::access(program.c_str(), F_OK) == 0;
  if (error == EACCES && exists) {
    return "is it executable? try chmod +x";
  }
  if (error != ENOENT) {
    return "";
  }
  if (exists) {
    return program.find('/') == std::string::npos
               ? fmt::format("it is not on PATH; write ./{}", program)
               : "the interpreter on its #! line is missing, or the file has Windows line endings";
  }
  const bool needs_shell = program.find_first_of(" =") != std::string::npos ||
                           has_word("cd source . export exec", program);
  return needs_shell ? "no shell is involved; use: -- sh -c '...'" : "";
}

}  // namespace

Exit exit_like(const JobEnd& end, const std::string& program, Console& console) {
  if (end.failure) {
    throw Error(*end.failure);
  }
  if (const int error = end.report.exec_error) {
    console.warn(fmt::format("cannot run {}: {}", quote(program), posix::error_text(error)),
                 hint_for(program, error));
    return {error == ENOENT ? Exit::not_found : Exit::cannot_run};
  }
  const int status = end.report.wait_status;
  return WIFSIGNALED(status) ? Exit::by_signal(WTERMSIG(status)) : Exit{WEXITSTATUS(status)};
}

Exit exit_before_start(const Job& job) {
  if (const auto signal = job.interrupted_by()) {
    return Exit::by_signal(*signal);
  }
  throw Error(job.end().failure.value());
}

}  // namespace dlock
