#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "backends/redis/connection.h"

namespace dlock::redis {

/// The Sentinels that know where a master is.
class Sentinels {
 public:
  /// From redis+sentinel://HOSTS/MASTER[/DB]. Throws a usage Error.
  Sentinels(const Url& url, std::shared_ptr<net::TlsContext> tls);

  /// What follows the master's name in the URL's path.
  static std::string_view database_path(const Url& url);

  [[nodiscard]] const std::vector<Endpoint>& endpoints() const { return endpoints_; }

  /// Asks one after another, without waiting long for any, and takes the first answer. Each call
  /// starts with another Sentinel: one that is cut off goes on naming the old master.
  Address find_master(Deadline deadline);

 private:
  std::optional<Address> read_answer(Connection& connection, const Address& sentinel) const;

  std::vector<Endpoint> endpoints_;
  std::string master_;
  Login login_;
  std::optional<std::string> password_file_;
  std::size_t first_to_ask_ = 0;
};

}  // namespace dlock::redis
