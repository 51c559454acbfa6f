#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/connection.h"
#include "backends/redis/script.h"
#include "core/inspection.h"

namespace dlock::redis {

/// What one master says of itself, for `dlock doctor`.
class Health {
 public:
  /// What to ask it. A server may refuse any of these.
  static std::vector<Request> questions();

  Health(Address address, const std::vector<Answer>& answers);

  /// A field of INFO, or `appendfsync`.
  [[nodiscard]] std::optional<std::string> field(const std::string& key) const;

  /// Whether every write is on disk before its reply, so that a restart forgets nothing.
  [[nodiscard]] bool is_durable() const;

  /// Adds the server and its replicas, and the findings that concern it alone.
  void report(const Settings& settings, Inspection& inspection) const;

 private:
  void report_replicas(const Settings& settings, Inspection& inspection) const;

  Address address_;
  std::map<std::string, std::string> fields_;
};

/// What no setting cures.
Inspection::Finding efficiency_note();

/// How long an inspection waits for a server before it calls it unreachable.
inline constexpr Millis patience_of_inspection = 750ms;

void report_unreachable(const Address& address, Inspection& inspection);

}  // namespace dlock::redis
