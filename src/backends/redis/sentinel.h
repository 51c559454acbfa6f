#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "backends/redis/failures.h"
#include "backends/redis/node.h"
#include "core/inspection.h"

namespace dlock::redis {

/// The Sentinels that know where a master is. They are asked side by side.
class Sentinels {
 public:
  /// From redis+sentinel://HOSTS/MASTER[/DB]. Throws a usage Error.
  Sentinels(const Url& url, const Settings& of_master);

  /// What follows the master's name in the URL's path.
  static std::string_view database_path(const Url& url);

  /// Adds them to its members.
  void inspect(Inspection& inspection, Deadline deadline);

  /// By the latest election that any of them knows of.
  Address find_master(Deadline deadline);

  /// Throws NoAnswer if one of them is replacing `master`, or has done so. For a second or so
  /// after a replica's promotion, the other replicas still confirm writes that will be lost.
  /// Sentinels that are silent object to nothing, so their outage stops no job.
  void expect_no_failover(const Address& master, Deadline deadline);

 private:
  struct Sentinel {
    Sentinel(const Endpoint& endpoint, const Settings& settings) : node({endpoint}, settings) {}

    Node node;
    Instant silent_since{};
  };

  struct Report {
    Address from;
    Address master;
    std::int64_t epoch = 0;
    bool replacing_it = false;
  };

  /// Waits `patience` for each report, and with `need_one`, up to the deadline for the first.
  std::vector<Report> survey(Failures& failures, bool need_one, Millis patience, Deadline deadline);
  void ask(Sentinel& sentinel);
  [[nodiscard]] Report read_report(const std::vector<Answer>& answers, const Address& from) const;

  Settings settings_;
  std::string name_;
  std::optional<std::string> password_file_;
  std::deque<Sentinel> sentinels_;
  std::int64_t epoch_ = 0;  // Of the election that chose the master in use.
};

}  // namespace dlock::redis
