#pragma once

#include <string>

#include "cli/console.h"
#include "cli/json.h"
#include "posix/fd.h"

namespace dlock {

/// The file of --report. It is opened and emptied first of all, so that a bad path stops the run
/// before anything is locked, and a run that is killed leaves no earlier run's report.
class ReportFile {
 public:
  explicit ReportFile(std::string path);

  /// Only warns of a failure, since the job's status matters more.
  void write(const json::RunReport& report, Console& console);

 private:
  std::string path_;
  posix::Fd file_;
  bool replaces_ = false;
};

}  // namespace dlock
