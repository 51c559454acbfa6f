#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "lock/acquire.h"

namespace dlock {

/// The store that the options and the environment choose.
class StoreOptions {
 public:
  /// `inherited` is the URL from an entry of DLOCK_HELD, which counts for more than DLOCK_BACKEND.
  explicit StoreOptions(const Invocation& call, const std::optional<std::string>& inherited = {});

  /// If no store is chosen, a lock that is held around this process is taken where it is held.
  StoreOptions(const Invocation& call, const Request& request);

  [[nodiscard]] bool is_default() const { return is_default_; }

  /// Checks the URL, and does not connect yet.
  [[nodiscard]] Store open(Millis ttl = BackendConfig{}.ttl) const;

 private:
  Console* console_;
  BackendConfig config_;
  Millis patience_;
  bool is_default_;
};

}  // namespace dlock
