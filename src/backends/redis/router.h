#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/redis/sentinel.h"
#include "backends/redis/servers.h"

namespace dlock::redis {

/// One logical Redis. It sends each request to the master that has its lock: the server in the
/// URL, the one that Sentinel names, or the one that a Cluster redirects to.
class Router final : public Servers {
 public:
  struct Shard {
    Address master;
    std::vector<Address> replicas;
  };

  /// `settings` must outlive it.
  Router(const Settings& settings, const Url& url);

  [[nodiscard]] std::size_t size() const override { return 1; }
  Answers ask(const Round& round, Deadline deadline) override;
  KeyPage scan(const std::string& pattern, std::string_view cursor, Deadline deadline) override;
  [[nodiscard]] const Node* node_to_listen_on(const LockKeys& keys) const override;
  [[nodiscard]] bool reached() const override;

  /// The shards of a Cluster; any other Redis is one. From then on, when a server fails, the
  /// Cluster's other members are asked where its locks have gone.
  std::vector<Shard> discover_shards(Deadline deadline);

  /// Sends the batch to that server and follows no redirect.
  std::vector<Answer> call_at(const Address& address, const std::vector<Request>& batch,
                              Deadline deadline);

  [[nodiscard]] std::optional<Sentinels>& sentinels() { return sentinels_; }

 private:
  std::vector<Answer> call(std::vector<Request> batch, Deadline deadline);
  Address follow(const Reply& redirect, const Address& from, Request& request);
  Address home(Deadline deadline);
  Node& node_at(const Address& address);
  void add_member(const Address& address);
  void start_over(const Address& failed);

  const Settings& settings_;
  std::optional<Sentinels> sentinels_;
  std::optional<Address> home_;            // Where a request goes first.
  std::map<std::string, Address> routes_;  // By plain key, where a Cluster has it elsewhere.
  std::vector<Address> members_;
  std::vector<Shard> shards_to_scan_;
  std::map<std::string, Node> nodes_;
};

}  // namespace dlock::redis
