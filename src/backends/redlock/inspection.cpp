#include "backends/redlock/inspection.h"

#include <fmt/core.h>

#include <map>

#include "backends/redis/health.h"
#include "core/duration.h"
#include "posix/clock.h"

namespace dlock::redlock {
namespace {

using Level = Inspection::Finding::Level;

}  // namespace

Inspection inspect_nodes(Quorum& quorum, const redis::Settings& settings, Deadline deadline) {
  const redis::Round everyone{.batch = [](auto) { return redis::Health::questions(); },
                              .is_settled = [](auto&) { return false; },
                              .patience = redis::patience_of_inspection};
  const auto answers = quorum.ask(everyone, deadline);

  Inspection inspection;
  auto& findings = inspection.findings;
  std::map<std::string, std::size_t> by_run_id;
  bool all_durable = true;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const auto& address = quorum.address(index);
    if (!answers[index]) {
      redis::report_unreachable(address, inspection);
      continue;
    }
    const redis::Health health(address, *answers[index]);
    health.report(settings, inspection);
    all_durable = all_durable && health.is_durable();
    if (health.field("cluster_enabled") == "1") {
      findings.push_back({Level::risk, "independence",
                          address.text() + " is a member of a Redis Cluster, and not independent",
                          "for a Cluster, use redis://"});
    }
    if (const auto run_id = health.field("run_id")) {
      if (const auto [first, is_new] = by_run_id.emplace(*run_id, index); !is_new) {
        const auto twins = twins_error(quorum.address(first->second), address);
        findings.push_back({Level::risk, "independence", twins.what(), twins.remedy});
      }
    }
  }
  if (settings.restart_guard < settings.ttl && !all_durable) {
    findings.push_back(
        {Level::risk, "restart-guard",
         fmt::format("the restart guard, {}, is shorter than the TTL, {}: nodes that restart can "
                     "vote for a second holder",
                     format_duration(settings.restart_guard), format_duration(settings.ttl)),
         "set restart-guard= to the longest TTL in use, or appendfsync to always on every node"});
  }
  findings.push_back(redis::efficiency_note());
  return inspection;
}

}  // namespace dlock::redlock
