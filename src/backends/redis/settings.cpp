#include "backends/redis/settings.h"

#include "core/duration.h"
#include "core/error.h"
#include "core/text.h"

namespace dlock::redis {
namespace {

int read_count(std::string_view text, const std::string& what, const std::string& remedy) {
  const int count = parse_integer<int>(text).value_or(-1);
  if (count < 0) {
    throw usage_error("the backend URL has " + what + " that is not a whole number", remedy);
  }
  return count;
}

/// A lock's keys must share a Cluster slot, which the first pair of braces in each decides.
std::string read_prefix(const Url& url) {
  auto prefix = url.option("prefix").value_or("dlock:");
  const auto open = prefix.find('{');
  const auto close = prefix.find('}', open);
  const bool has_tag = close != std::string::npos && close > open + 1;
  if (!has_tag && prefix.find_first_of("{}") != std::string::npos) {
    throw usage_error("the backend URL has a prefix with stray braces",
                      "use none, or a whole hash tag like {locks}:");
  }
  return prefix;
}

}  // namespace

Settings Settings::read(const BackendConfig& config, const Scheme& scheme) {
  const Url& url = config.url;
  std::vector<std::string_view> known{"prefix", "restart-guard", "replicas", "ca", "cert", "key"};
  known.insert(known.end(), scheme.more_options.begin(), scheme.more_options.end());
  url.allow_options(known);
  if (!url.user.empty() && !url.password) {
    throw usage_error("the backend URL has a user but no password",
                      "add one, or set DLOCK_PASSWORD; for a password alone, write :PASSWORD@HOST");
  }

  Settings settings{
      .login = {net::TlsContext::for_url(url, scheme.secure), url.user, url.password},
      .prefix = read_prefix(url),
      .ttl = config.ttl,
      .restart_guard = scheme.restart_guard,
      .replicas = scheme.replicas,
      .trace = config.trace,
  };
  if (scheme.database_path.size() > 1) {
    settings.login.database = read_count(scheme.database_path.substr(1), "a database",
                                         "end it with /0, /1 and so on; ?prefix= sets keys apart");
  }
  if (const auto guard = url.option("restart-guard")) {
    settings.restart_guard = parse_duration(*guard, "restart-guard");
  }
  if (const auto replicas = url.option("replicas")) {
    settings.replicas = read_count(*replicas, "a count of replicas", "write it like replicas=1");
  }
  return settings;
}

}  // namespace dlock::redis
