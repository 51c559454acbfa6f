#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/backend.h"
#include "net/tls.h"

namespace dlock::redis {

inline constexpr std::uint16_t default_port = 6379;

/// What a new connection needs before its first command.
struct Login {
  std::shared_ptr<net::TlsContext> tls;
  std::string user;
  std::optional<std::string> password;
  int database = 0;
  std::string_view remedy = "give it in the URL, in DLOCK_PASSWORD or with --password-file";
};

/// What the Redis and Redlock backends read from a URL.
struct Settings {
  Login login;
  std::string prefix;
  Millis ttl{};
  Millis restart_guard{};
  int replicas = 0;  // How many must confirm a grant or a renewal.
  std::function<void(std::string_view)> trace;

  /// What depends on the URL's scheme.
  struct Scheme {
    bool secure = false;
    std::string_view database_path;  // Empty, "/" or like "/3".
    Millis restart_guard{};
    int replicas = 0;
    std::vector<std::string_view> more_options;
  };

  /// Throws a usage Error.
  static Settings read(const BackendConfig& config, const Scheme& scheme);
};

}  // namespace dlock::redis
