#include "cli/report_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "core/text.h"
#include "posix/failure.h"
#include "posix/file.h"

namespace dlock {
namespace {

Error failure(const std::string& path) {
  const auto reason = posix::error_text(errno);
  return {Error::Kind::io, fmt::format("cannot write the report {}: {}", quote(path), reason)};
}

bool is_same_file(const struct stat& file, int descriptor) {
  struct stat other {};
  return ::fstat(descriptor, &other) == 0 && other.st_dev == file.st_dev &&
         other.st_ino == file.st_ino;
}

}  // namespace

ReportFile::ReportFile(std::string path)
    : path_(std::move(path)),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) {
    throw failure(path_);
  }
  // /dev/stdout may be the log that has the job's output.
  replaces_ = S_ISREG(status.st_mode) && !is_same_file(status, STDOUT_FILENO) &&
              !is_same_file(status, STDERR_FILENO);
  if (replaces_ && ::ftruncate(file_.get(), 0) != 0) {
    throw failure(path_);
  }
}

void ReportFile::write(const json::RunReport& report, Console& console) const {
  if ((replaces_ && ::ftruncate(file_.get(), 0) != 0) ||
      !posix::write_all(file_.get(), json::run_report(report))) {
    console.warn(failure(path_).what());
  }
}

}  // namespace dlock
