#include "backends/zookeeper/inspect.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/zookeeper/probe.h"
#include "core/duration.h"
#include "core/error.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::zookeeper {
namespace {

using Finding = Inspection::Finding;
using Level = Finding::Level;
using Answers = std::vector<std::optional<std::string>>;

constexpr BootClock::duration longest_silence = 2s;

/// One answer for each host, empty where there was none. Uses up to half the time that is left.
Answers ask_all(const std::vector<Endpoint>& hosts, std::string_view word, Deadline deadline) {
  const auto start = posix::now();
  deadline = deadline.capped(start + std::min(longest_silence, (deadline.at - start) / 2));
  std::vector<std::optional<Probe>> probes;
  probes.reserve(hosts.size());
  for (const auto& host : hosts) {
    probes.emplace_back(Probe(host, word));
  }
  Answers answers(hosts.size());
  while (!posix::passed(deadline)) {
    std::vector<pollfd> waits;
    Instant due = never;
    for (std::size_t index = 0; index < probes.size(); ++index) {
      auto& probe = probes[index];
      try {
        if (probe && !(answers[index] = probe->advance())) {
          due = std::min(due, probe->add_waits(waits));
          continue;
        }
      } catch (const NoAnswer&) {
        // It is reported as unreachable.
      }
      probe.reset();
    }
    if (waits.empty() && due == never) {
      break;
    }
    posix::wait(waits, deadline.capped(due));
  }
  return answers;
}

std::string role_of(const ServerStatus& status) {
  return status.kind == ServerStatus::Kind::serving     ? status.mode
         : status.kind == ServerStatus::Kind::no_quorum ? "not serving"
         : status.kind == ServerStatus::Kind::forbidden ? "unknown"
                                                        : "unreachable";
}

void judge_members(Inspection& inspection) {
  const auto count = [&](std::string_view role) {
    return std::ranges::count(inspection.members, role, &Inspection::Member::role);
  };
  auto& findings = inspection.findings;
  const auto independent = count("standalone") + count("leader");
  if (independent > 1 || (count("standalone") > 0 && count("follower") > 0)) {
    findings.push_back({Level::risk, "separate-servers",
                        "the hosts are not one ensemble, so each can grant the same lock",
                        "list the members of one ensemble, each once"});
  } else if (count("standalone") > 0) {
    findings.push_back({Level::note, "standalone",
                        "this is one server: while it is down, no lock is granted or renewed",
                        "run an ensemble of three"});
  }
  if (const auto down = count("unreachable") + count("not serving"); down > 0) {
    findings.push_back(
        {Level::note, "members-down",
         fmt::format("{} of the {} listed members did not serve", down, inspection.members.size()),
         "bring them back: without a majority, every job is stopped"});
  }
  if (count("unknown") > 0) {
    findings.push_back({Level::unknown, "members", "a member would not tell its version and role",
                        "add srvr to 4lw.commands.whitelist"});
  }
}

std::optional<Finding> judge_timeout(Millis asked, Millis granted) {
  if (granted == asked) {
    return std::nullopt;
  }
  const bool shorter = granted < asked;
  return Finding{
      shorter ? Level::risk : Level::note, "session-clamped",
      fmt::format(
          "the server grants sessions of {}, not the {} asked for, so {}", format_duration(granted),
          format_duration(asked),
          shorter ? "a shorter outage loses the lock" : "a dead holder's lock is freed later"),
      fmt::format("change {}, or use --ttl {}", shorter ? "maxSessionTimeout" : "minSessionTimeout",
                  format_duration(granted))};
}

/// LeaseDates relies on sessions of at least two ticks, which is the server's default.
std::optional<Finding> judge_tick(const Answers& settings, Millis granted) {
  std::optional<Millis> tick;
  for (const auto& answer : settings) {
    const std::string text = answer.value_or("");
    if (const auto number = parse_integer<int>(labelled(text, "tickTime=").value_or(""))) {
      tick = std::max(tick.value_or(0ms), Millis(*number));
    }
  }
  if (!tick) {
    return Finding{Level::unknown, "tick",
                   "cannot tell whether a session lasts at least two ticks, as it does by default",
                   "add conf to 4lw.commands.whitelist"};
  }
  if (granted >= 2 * *tick) {
    return std::nullopt;
  }
  return Finding{Level::risk, "tick",
                 fmt::format("a session of {} is shorter than two ticks of {}, so the leader may "
                             "hear of a renewal too late",
                             format_duration(granted), format_duration(*tick)),
                 "raise --ttl, or leave minSessionTimeout at its default"};
}

}  // namespace

Inspection inspect_servers(const std::vector<Endpoint>& hosts, Millis asked, const Link& link,
                           Deadline deadline) {
  Inspection inspection{Inspection::LockClass::correctness};
  std::vector<Endpoint> serving;
  const auto answers = ask_all(hosts, "srvr", deadline);
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    const auto status = ServerStatus::parse(answers[index].value_or(""));
    inspection.members.push_back({hosts[index].text(), role_of(status)});
    if (status.kind == ServerStatus::Kind::serving) {
      inspection.version = status.version;
      serving.push_back(hosts[index]);
    }
  }
  judge_members(inspection);
  for (const auto& finding :
       {judge_timeout(asked, link.timeout),
        link.standalone ? std::nullopt
                        : judge_tick(ask_all(serving, "conf", deadline), link.timeout)}) {
    if (finding) {
      inspection.findings.push_back(*finding);
    }
  }
  return inspection;
}

}  // namespace dlock::zookeeper
