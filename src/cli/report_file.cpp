#include "cli/report_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/text.h"
#include "posix/failure.h"
#include "posix/file.h"

namespace dlock {
namespace {

Error failure(const std::string& path, int number = errno) {
  return posix::failure("write the report " + quote(path), number);
}

constexpr int for_writing = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;

/// A file with no name can still be reached as /dev/fd/N.
bool was_removed(const std::string& path, int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 && status.st_nlink == 0 &&
         (::stat(path.c_str(), &status) != 0 || !posix::is_open_as(status, descriptor));
}

}  // namespace

ReportFile::ReportFile(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), for_writing, 0666)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0) {
    throw failure(path_);
  }
  // /dev/stdout may be the log that has the job's output.
  replaces_ = S_ISREG(status.st_mode) && !posix::is_open_as(status, STDOUT_FILENO) &&
              !posix::is_open_as(status, STDERR_FILENO);
  if (replaces_ && ::ftruncate(file_.get(), 0) != 0) {
    throw failure(path_);
  }
}

void ReportFile::write(const json::RunReport& report, Console& console) {
  if (replaces_ && was_removed(path_, file_.get())) {
    // As `make clean` may do. A link that the job left instead is not followed.
    file_ = posix::Fd(::open(path_.c_str(), for_writing | O_NOFOLLOW | O_NONBLOCK, 0666));
  }
  if (!file_ || (replaces_ && ::ftruncate(file_.get(), 0) != 0) ||
      !posix::write_all(file_.get(), json::run_report(report))) {
    console.warn(failure(path_).what());
  }
}

}  // namespace dlock
