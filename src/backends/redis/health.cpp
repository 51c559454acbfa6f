#include "backends/redis/health.h"

#include <fmt/core.h>

#include <utility>

#include "core/text.h"

namespace dlock::redis {
namespace {

using Level = Inspection::Finding::Level;

/// From INFO's "ip=10.0.0.2,port=6379,state=online,...".
std::string replica_address(std::string_view description) {
  Endpoint endpoint;
  for (const auto pair : split(description, ',')) {
    if (pair.starts_with("ip=")) {
      endpoint.host = pair.substr(3);
    } else if (pair.starts_with("port=")) {
      endpoint.port = parse_integer<std::uint16_t>(pair.substr(5)).value_or(0);
    }
  }
  return endpoint.text();
}

}  // namespace

std::vector<Request> Health::questions() {
  return {{.words = {"INFO"}, .may_fail = true},
          {.words = {"CONFIG", "GET", "appendfsync"}, .may_fail = true}};
}

Health::Health(Address address, const std::vector<Answer>& answers) : address_(std::move(address)) {
  if (const Reply& info = answers.at(0).result; !info.is_error()) {
    for (const auto line : split(info.text(), '\n')) {
      if (const auto colon = line.find(':'); colon != std::string_view::npos) {
        fields_.emplace(line.substr(0, colon), printable(trim(line.substr(colon + 1))));
      }
    }
  }
  if (const Reply& config = answers.at(1).result; config.elements.size() == 2) {
    fields_["appendfsync"] = printable(config.at(1).text());
  }
}

std::optional<std::string> Health::field(const std::string& key) const {
  const auto found = fields_.find(key);
  return found == fields_.end() ? std::nullopt : std::optional(found->second);
}

bool Health::is_durable() const {
  return field("aof_enabled") == "1" && field("appendfsync") == "always";
}

void Health::report(const Settings& settings, Inspection& inspection) const {
  const auto server = address_.text();
  inspection.members.push_back({server, field("role") == "slave" ? "replica" : "master"});
  if (!inspection.version) {
    const auto valkey = field("valkey_version");
    inspection.version = valkey ? "Valkey " + *valkey : field("redis_version");
  }
  const auto add = [&](Level level, const char* id, const std::string& what, const char* remedy) {
    inspection.findings.push_back({level, id, server + " " + what, remedy});
  };

  constexpr auto keep_keys = "set maxmemory-policy to noeviction";
  if (const auto policy = field("maxmemory_policy"); !policy) {
    add(Level::unknown, "eviction", "does not say whether it evicts keys", keep_keys);
  } else if (policy != "noeviction") {
    add(Level::risk, "eviction",
        fmt::format("can evict a lock: its maxmemory-policy is {}, not noeviction", *policy),
        keep_keys);
  }

  constexpr auto keep_a_log = "set appendonly to yes";
  if (const auto log = field("aof_enabled"); !log) {
    add(Level::unknown, "persistence", "does not say whether it keeps an AOF", keep_a_log);
  } else if (log != "1") {
    add(Level::risk, "persistence",
        settings.restart_guard > 0ms
            ? "has no AOF, so a restart loses --no-keeper claims and --once-per records"
            : "has no AOF and the restart guard is off, so a restart loses every lock",
        keep_a_log);
  }
  report_replicas(settings, inspection);
}

void Health::report_replicas(const Settings& settings, Inspection& inspection) const {
  const auto add = [&](Level level, const std::string& what, std::string remedy) {
    inspection.findings.push_back(
        {level, "replicas", address_.text() + " " + what, std::move(remedy)});
  };
  if (!field("role")) {
    add(Level::unknown, "does not say whether it has replicas",
        "if one can take over, add replicas=1 to the URL");
    return;
  }
  if (field("role") == "slave") {
    add(Level::risk, "is a replica, and takes no locks", "name its master in the URL");
    return;
  }
  int attached = 0;
  while (const auto replica = field(fmt::format("slave{}", attached))) {
    inspection.members.push_back({replica_address(*replica), "replica"});
    ++attached;
  }
  if (attached < settings.replicas) {
    add(Level::risk,
        fmt::format("has {} replicas, so it grants nothing with replicas={}", attached,
                    settings.replicas),
        "attach more replicas");
  } else if (attached > 0 && settings.replicas == 0) {
    add(Level::risk, "has replicas that do not confirm locks, so a failover can lose one",
        "add replicas=1 to the URL");
  } else if (attached > settings.replicas) {
    add(Level::note,
        fmt::format("has {} replicas and {} must confirm: a lock can be lost if they are cut off "
                    "with it and another takes over",
                    attached, settings.replicas),
        fmt::format("replicas={} prevents that, but grants nothing while one is down", attached));
  }
}

Inspection::Finding efficiency_note() {
  return {Level::note, "efficiency-lock",
          "a lock can be lost if a server's clock jumps ahead, or if it loses writes",
          "check the fencing token where a second holder would do damage"};
}

void report_unreachable(const Address& address, Inspection& inspection) {
  inspection.members.push_back({address.text(), "unreachable"});
  inspection.findings.push_back({Level::unknown, "unreachable", address.text() + " gives no answer",
                                 "bring it back before another server fails"});
}

}  // namespace dlock::redis
