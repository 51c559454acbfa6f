#include "backends/redis/sentinel.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/redis/health.h"
#include "backends/redis/majority.h"
#include "core/error.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/file.h"
#include "posix/wait.h"

namespace dlock::redis {
namespace {

constexpr std::uint16_t sentinel_port = 26379;
constexpr Millis usual_patience = 100ms;

std::string master_name(const Url& url) {
  if (url.path.size() <= 1) {
    throw usage_error("the backend URL does not name the master",
                      fmt::format("write it like {}://host1,host2,host3/mymaster", url.scheme));
  }
  return url.path.substr(1, url.path.size() - 1 - Sentinels::database_path(url).size());
}

/// From the keys and values of SENTINEL MASTER.
std::string_view field(const Reply& details, std::string_view key) {
  for (std::size_t index = 0; index + 1 < details.elements.size(); index += 2) {
    if (details.elements[index].bytes == key) {
      return details.elements[index + 1].bytes;
    }
  }
  return {};
}

}  // namespace

Sentinels::Sentinels(const Url& url, const Settings& of_master)
    : settings_{.login = {.tls = of_master.login.tls,
                          .user = url.option("sentinel-user").value_or(""),
                          .remedy = "a Sentinel's own login goes in ?sentinel-user= and "
                                    "sentinel-password-file="},
                .trace = of_master.trace},
      name_(master_name(url)),
      password_file_(url.option("sentinel-password-file")) {
  if (!settings_.login.user.empty() && !password_file_) {
    throw usage_error("the backend URL has sentinel-user but no password for it",
                      "add sentinel-password-file=FILE");
  }
  for (const auto& endpoint : url.endpoints(sentinel_port)) {
    sentinels_.emplace_back(endpoint, settings_);
  }
}

std::string_view Sentinels::database_path(const Url& url) {
  return std::string_view(url.path).substr(std::min(url.path.find('/', 1), url.path.size()));
}

void Sentinels::inspect(Inspection& inspection, Deadline deadline) {
  Failures ignored;
  const auto reports = survey(ignored, false, patience_of_inspection, deadline);
  for (const auto& sentinel : sentinels_) {
    const auto& address = sentinel.node.address();
    if (std::ranges::count(reports, address, &Report::from) != 0) {
      inspection.members.push_back({address.text(), "sentinel"});
    } else {
      report_unreachable(address, inspection);
    }
  }
}

Address Sentinels::find_master(Deadline deadline) {
  if (password_file_ && !settings_.login.password) {
    settings_.login.password = posix::read_password_file(*password_file_);
  }
  Failures failures;
  const auto reports = survey(failures, true, usual_patience, deadline);
  if (reports.empty()) {
    for (auto& sentinel : sentinels_) {
      sentinel.node.disconnect();
    }
    failures.raise("no Sentinel names the master", majority_of(sentinels_.size()));
  }
  const auto latest = std::ranges::max_element(reports, {}, &Report::epoch);
  epoch_ = latest->epoch;
  return latest->master;
}

void Sentinels::expect_no_failover(const Address& master, Deadline deadline) {
  Failures ignored;
  for (const auto& report : survey(ignored, false, usual_patience, deadline)) {
    // One that is cut off goes on naming an earlier master.
    if (report.master == master ? report.replacing_it : report.epoch > epoch_) {
      throw NoAnswer(master.text() + ": Sentinel is replacing this master");
    }
  }
  if (posix::passed(deadline)) {
    throw NoAnswer("no time was left to hear the Sentinels");
  }
}

std::vector<Sentinels::Report> Sentinels::survey(Failures& failures, bool need_one, Millis patience,
                                                 Deadline deadline) {
  std::vector<Sentinel*> pending;
  for (auto& sentinel : sentinels_) {
    ask(sentinel);
    pending.push_back(&sentinel);
  }
  std::vector<Report> reports;
  const auto is_done = [&](Sentinel* sentinel) {
    std::optional<std::vector<Answer>> answers;
    const bool sound = failures.attempt([&] {
      if ((answers = sentinel->node.advance())) {
        reports.push_back(read_report(*answers, sentinel->node.address()));
      }
    });
    return answers || !sound;
  };
  while (true) {
    std::erase_if(pending, is_done);
    Instant until = reports.empty() && need_one ? never : Instant{};
    std::vector<net::Stream*> streams;
    for (Sentinel* sentinel : pending) {
      streams.push_back(&sentinel->node.stream());
      until = std::max(until, sentinel->silent_since + patience);
    }
    if (pending.empty() || posix::passed(deadline.capped(until))) {
      break;
    }
    net::Stream::wait_any(streams, deadline.capped(until));
  }
  for (const Sentinel* sentinel : pending) {
    failures.add_silent(sentinel->node.address());
  }
  return reports;
}

void Sentinels::ask(Sentinel& sentinel) {
  const Instant now = posix::now();
  const bool is_behind = !sentinel.node.catch_up();
  if (is_behind && now - sentinel.silent_since > longest_silence) {
    sentinel.node.disconnect();
  }
  if (!is_behind || !sentinel.node.connected()) {
    sentinel.silent_since = now;
  }
  sentinel.node.start({{.words = {"SENTINEL", "master", name_}},
                       {.words = {"SENTINEL", "get-master-addr-by-name", name_}}},
                      {});
}

Sentinels::Report Sentinels::read_report(const std::vector<Answer>& answers,
                                         const Address& from) const {
  const Reply& details = answers.at(0).result;
  const Reply& named = answers.at(1).result;
  throw_if_error(named, from, settings_.login);
  if (named.is_nil()) {
    throw Error(Error::Kind::unavailable,
                fmt::format("{} knows no master named {}", from.text(), quote(name_)),
                "SENTINEL MASTERS lists those that it knows");
  }
  throw_if_error(details, from, settings_.login);
  const auto master = Address::announced(named.at(0).text(), named.at(1).text());
  // Late in a failover the details are still of the old master, and the new one is named.
  return {from, master, parse_integer<std::int64_t>(field(details, "config-epoch")).value_or(0),
          field(details, "flags").find("failover_in_progress") != std::string_view::npos &&
              master == Address::announced(field(details, "ip"), field(details, "port"))};
}

}  // namespace dlock::redis
