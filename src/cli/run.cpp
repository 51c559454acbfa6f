#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job_exit.h"
#include "cli/report_file.h"
#include "cli/request.h"
#include "cli/store_options.h"
#include "cli/values.h"
#include "cli/wait_display.h"
#include "core/text.h"
#include "lock/claims.h"
#include "lock/once_per.h"

namespace dlock {
namespace {

constexpr Millis longest_outage_to_record = 30s;

std::optional<OncePer> once_per_of(const Arguments& arguments, const Request& request) {
  const auto length = duration_value(arguments.once_per, "--once-per");
  if (!length) {
    if (arguments.no_retry) {
      throw usage_error("--no-retry needs --once-per", "add a period, such as --once-per 1d");
    }
    return std::nullopt;
  }
  if (arguments.words.empty()) {
    throw usage_error("--once-per needs a lock name",
                      "its record must outlast changes to the command; put a NAME before '--'");
  }
  refuse_together(request.claim.limit != 1, "--once-per", "--shared or --limit",
                  "holders that run side by side would each do the period's work");
  return OncePer(request.names.front(), *length);
}

/// One `dlock run`, from the wait to the exit status.
class Run {
 public:
  Run(const Invocation& call, json::RunReport& report)
      : arguments_(call.arguments),
        console_(call.console),
        report_(report),
        request_(make_request(arguments_, Role::run)),
        once_per_(once_per_of(arguments_, request_)),
        busy_status_(busy_status(arguments_)),
        options_(call, request_),
        store_(options_.open(request_.claim.ttl)),
        job_(plan(), signals_, call.command_line) {
    identify(request_.claim);
    report_.name = request_.names.front().text();
    if (once_per_) {
      request_.still_wanted = [this] { return once_per_->is_current(); };
    }
  }

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    // The connections close while the guard exits.
    job_.dismiss();
    store_.close();
  }

  Exit execute() {
    try {
      auto outcome = wait();
      if (const auto* busy = std::get_if<Busy>(&outcome)) {
        return give_up(*busy);
      }
      Holding holding(store_, std::move(std::get<std::vector<Grant>>(outcome)), request_.grace);
      return hold(holding);
    } catch (const Interrupted&) {
      return exit_before_start(job_);
    } catch (const Broken& broken) {
      report_.name = broken.name.text();
      throw;
    }
  }

 private:
  JobPlan plan() const {
    return {.command = arguments_.job,
            .max_time = duration_value(arguments_.max_time, "--max-time", 1ms),
            .grace = request_.grace.value_or(JobPlan{}.grace),
            .wait_all = arguments_.wait_all,
            .release_orphaned = [this] {
              remove_orphans(options_.open(), request_.names, request_.claim.id);
            }};
  }

  /// Adds the time that it lives to a figure of the report.
  struct Timing {
    Millis& figure;
    Instant start = posix::now();
    ~Timing() { figure += to_millis(posix::now() - start); }
  };

  std::variant<std::vector<Grant>, Busy> wait() {
    const Timing timing{report_.waited};
    WaitDisplay display(console_);
    return acquire(store_, request_, display, job_);
  }

  Exit give_up(const Busy& busy) {
    report_.outcome = "busy";
    report_.name = busy.name.text();
    if (busy_status_ != 0) {
      console_.report_busy(busy_error(busy));
    }
    return {busy_status_};
  }

  Exit hold(Holding& holding) {
    const Timing timing{report_.held};
    report_.token = holding.grants().front().entry.ticket;
    console_.trace(fmt::format("granted, with token {}", report_.token->value));
    if (!start(holding)) {
      console_.trace(fmt::format("the period {} is done already", once_per_->period()));
      release(holding);
      report_.outcome = "already_done";
      return {};
    }
    holding.keep(job_, 50ms);
    const bool recorded = record_success();
    const auto standing = release(holding);
    throw_if_lost(holding, recorded ? standing : Standing{false});
    if (job_.end().report.stop == Stop::max_time) {
      console_.warn(fmt::format("the job was stopped after --max-time {}", *arguments_.max_time));
      report_.outcome = "timeout";
      return {Exit::out_of_time};
    }
    const auto exit = exit_like(job_.end(), arguments_.job.front(), console_);
    report_.outcome = job_.end().report.exec_error == 0 ? "ran" : "error";
    return exit;
  }

  /// False if the period's job has been done.
  bool start(const Holding& holding) {
    try {
      if (once_per_ && once_per_->is_done(store_, job_)) {
        return false;
      }
      if (once_per_ && arguments_.no_retry && !once_per_->record(store_, store_.deadline())) {
        throw_if_lost(holding, {false});
      }
      job_.start(job_variables(store_, holding.grants(), arguments_.limit.has_value()),
                 holding.stop_times(), holding.grace_at_stake(), store_.backend().lifelines());
      return true;
    } catch (...) {
      store_.withdraw_in_haste();
      throw;
    }
  }

  /// False if that showed the lock to be lost.
  bool record_success() {
    if (!once_per_ || arguments_.no_retry || !job_.end().succeeded()) {
      return true;
    }
    // A release without the record would let the job run again, so an outage is worth riding out.
    const auto lease = store_.backend().lease();
    const auto worth_it =
        lease ? std::min(lease->end(), posix::now() + longest_outage_to_record) : Instant{};
    try {
      return once_per_->record(store_, {std::max(store_.deadline().at, worth_it)});
    } catch (const Error& error) {
      console_.warn(
          fmt::format("the job is done, but may run again in this period: {}", error.what()));
      return true;
    }
  }

  Standing release(Holding& holding) {
    if (!store_.backend().lifelines().empty()) {
      job_.dismiss();  // If dlock is killed now, the kernel frees the lock.
    }
    try {
      return holding.release();
    } catch (const Error& error) {
      if (job_.end().report.stop != Stop::deadline) {
        console_.warn(
            fmt::format("the lock was not released, and is left to expire: {}", error.what()));
      }
      return {};
    }
  }

  void throw_if_lost(const Holding& holding, const Standing& standing) {
    const auto& end = job_.end();
    std::string how;
    if (end.eviction && end.eviction->mark) {
      how = fmt::format("was broken by {}, so the job has been stopped", end.eviction->mark->by);
    } else if (end.report.stop == Stop::deadline) {
      how = "was lost: its lease was not renewed in time, so the job has been stopped" +
            (holding.trouble().empty() ? "" : " (" + holding.trouble() + ")");
    } else if (end.eviction || !standing.intact) {
      how = holding.trouble().empty() ? "was lost: its claim disappeared from the store"
                                      : "was lost: " + holding.trouble();
    } else {
      return;
    }
    const auto name =
        end.eviction ? end.eviction->name : standing.lost.value_or(request_.names.front());
    report_.name = name.text();
    report_.token = std::ranges::find(holding.grants(), name, &Grant::name)->entry.ticket;
    throw Error(Error::Kind::lost, fmt::format("the lock {} {}", quote(name.text()), how));
  }

  const Arguments& arguments_;
  Console& console_;
  json::RunReport& report_;
  Request request_;
  std::optional<OncePer> once_per_;
  int busy_status_;
  StoreOptions options_;
  Store store_;
  Signals signals_;
  Job job_;  // Last: the guard is forked with a copy of all the rest.
};

}  // namespace

Exit run_command(const Invocation& call) {
  std::optional<ReportFile> file;
  if (nonempty_value(call.arguments.report, "--report")) {
    file.emplace(*call.arguments.report);
  }
  json::RunReport report;
  const auto finish = [&](Exit exit) {
    report.exit_code = exit.status;
    if (file) {
      file->write(report, call.console);
    }
    return exit;
  };
  try {
    return finish(Run(call, report).execute());
  } catch (const Error& error) {
    report.outcome = error.kind == Error::Kind::lost ? "lost" : "error";
    finish(Exit::of(error.kind));
    throw;
  } catch (const std::exception&) {
    finish(Exit::of(Error::Kind::internal));
    throw;
  }
}

}  // namespace dlock
