#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "lock/holding.h"
#include "posix/clock.h"
#include "supervise/guard.h"
#include "supervise/process_tree.h"

namespace dlock {

/// What became of a job.
struct JobEnd {
  Report report;
  std::optional<Eviction> eviction;
  std::optional<Error> failure;  // The guard failed or was killed.
  bool signalled = false;        // Someone asked it to end.

  /// Whether it ran to its own end, undisturbed, and returned 0.
  [[nodiscard]] bool succeeded() const {
    return report.command_ended && report.wait_status == 0 && report.stop == Stop::none &&
           !eviction && !failure && !signalled;
  }
};

struct Variable {
  std::string name;
  std::optional<std::string> value;  // Empty to unset it.
};

/// dlock's side of a job. Making one forks the guard, which is then ready when the lock comes.
/// Until start() it fires on a signal; after that, when the lock may be released.
class Job final : public Dependent {
 public:
  Job(JobPlan plan, const Signals& signals, const posix::CommandLine& command_line);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Dismisses the guard and reaps it.
  ~Job() override;

  /// Throws Interrupted if a signal has come or the guard has failed.
  void start(const std::vector<Variable>& variables, StopTimes times, Millis grace_at_stake,
             std::span<const int> lifelines);

  /// Lets the guard go, and does not wait for that. It will release nothing, unless the job is
  /// still running: then it stops the job and releases, as it would on dlock's death.
  void dismiss();

  /// The signal that came before the start.
  [[nodiscard]] std::optional<int> interrupted_by() const { return interrupted_by_; }
  [[nodiscard]] const JobEnd& end() const { return end_; }

  void extend(StopTimes times) override;
  void evict(const Eviction& eviction) override;
  [[nodiscard]] std::span<const int> descriptors() const override { return descriptors_; }
  void attend() override;
  [[nodiscard]] bool fired() const override { return over_; }

 private:
  Channel fork_guard(const posix::CommandLine& command_line);
  void on_signal(Signals::Received signal);
  void on_report(const Report& report, std::string_view text);
  void settle();
  void stop(Stop why, Millis grace);
  bool reap();
  void reserve_descriptors();
  void stand_in_for_guard();

  JobPlan plan_;
  const Signals& signals_;
  ProcessTree tree_;
  posix::Timer timer_;
  pid_t guard_ = 0;  // 0 once reaped.
  Channel channel_;
  std::array<int, 3> descriptors_{};
  std::array<posix::Fd, 2> spares_;
  StopTimes times_;
  Millis grace_at_stake_{};
  Instant last_asked_to_end_{};
  std::optional<int> interrupted_by_;
  JobEnd end_;
  bool started_ = false;
  bool stopping_ = false;
  bool over_ = false;
  bool dismissed_ = false;
};

}  // namespace dlock
