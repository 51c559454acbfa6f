#include "backends/etcd/inspect.h"

#include <fmt/core.h>

#include <set>

#include "core/duration.h"
#include "core/text.h"
#include "posix/clock.h"

namespace dlock::etcd {
namespace {

using Level = Inspection::Finding::Level;

// etcd's shortest lease is one and a half election timeouts, and an election takes up to two. A
// renewal may be retried for a little under half the TTL.
constexpr int shortest_leases_per_election = 3;

class Inspector {
 public:
  Inspector(Client& client, Deadline deadline) : client_(client), deadline_(deadline) {}

  Inspection run(Millis ttl) {
    const auto voters =
        MemberListReply::decode(client_.ask(member_list_request(), deadline_)).voters;
    check_size(voters);
    const auto& listed = client_.members().endpoints();
    for (std::size_t index = 0; index < listed.size(); ++index) {
      // A silent member must leave time for the others, and for the lease.
      const auto shares = static_cast<int>(listed.size() - index) + 1;
      const auto now = posix::now();
      visit(listed[index], deadline_.capped(now + (deadline_.at - now) / shares));
    }
    check_clusters();
    check_version();
    check_lease(ttl, voters);
    return std::move(found_);
  }

 private:
  void add(Level level, std::string id, std::string message, std::string remedy) {
    found_.findings.push_back({level, std::move(id), std::move(message), std::move(remedy)});
  }

  void check_size(std::size_t voters) {
    const auto listed = client_.members().endpoints().size();
    if (voters < 3) {
      add(Level::note, "no-spare-member",
          "the cluster cannot lose a member: locks stay safe, but an outage stops their jobs",
          "run three members");
    } else if (listed < voters) {
      add(Level::note, "unlisted-members",
          fmt::format("the URL lists {} of {} members, and dlock turns to no others", listed,
                      voters),
          "list them all, unless the address is a load balancer's");
    }
  }

  void visit(const Endpoint& member, Deadline deadline) {
    std::string role;
    try {
      const auto status = StatusReply::decode(client_.only(member).ask(status_request(), deadline));
      role = status.learner                          ? "learner"
             : status.leader == status.header.member ? "leader"
                                                     : "follower";
      clusters_.insert(status.header.cluster);
      found_.version = found_.version.value_or(printable(status.version));
    } catch (const NoAnswer& failure) {
      role = "unreachable";
      add(Level::unknown, "unreachable-member", failure.what(),
          "bring it back, or take it out of the URL");
    } catch (const Error& refused) {
      role = "unknown";
      add(Level::unknown, "member-status",
          fmt::format("{} does not tell its status: {}", member.text(), refused.what()),
          "run dlock doctor as a user with the role root");
    }
    found_.members.push_back({member.text(), role});
  }

  void check_clusters() {
    if (clusters_.size() > 1) {
      add(Level::risk, "several-clusters",
          "the URL lists members of different clusters, and each would grant the same lock",
          "list the members of one cluster");
    }
  }

  /// dlock reads in transactions, which these releases refuse when full and can crash on if
  /// cancelled.
  void check_version() {
    const auto version = found_.version.value_or("");
    const auto patch = parse_integer<int>(split(version, '.').back()).value_or(0);
    if ((version.starts_with("3.4.") && patch < 23) || (version.starts_with("3.5.") && patch < 7)) {
      add(Level::note, "old-version",
          "this release can crash on a cancelled read, or stop every job when it is full",
          "upgrade to 3.4.23, 3.5.7 or later");
    }
  }

  void check_lease(Millis ttl, std::size_t voters) {
    const Millis shortest = client_.grant(1s, deadline_).left;
    const Millis safe = shortest * shortest_leases_per_election;
    if (ttl < shortest) {
      add(Level::note, "lease-lengthened",
          fmt::format("etcd grants no lease under {}", format_duration(shortest)),
          "expect a dead holder's lock to last that long");
    }
    if (voters > 1 && ttl < safe) {
      add(Level::note, "short-ttl", "an election can outlast this TTL, and so stop a job",
          fmt::format("use a --ttl of {} or more", format_duration(safe)));
    }
  }

  Client& client_;
  Deadline deadline_;
  Inspection found_{.lock_class = Inspection::LockClass::correctness};
  std::set<std::int64_t> clusters_;
};

}  // namespace

Inspection inspect_cluster(Client& client, Millis ttl, Deadline deadline) {
  return Inspector(client, deadline).run(ttl);
}

}  // namespace dlock::etcd
