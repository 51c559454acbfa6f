#include "backends/registry.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "backends/etcd/backend.h"
#include "backends/file/backend.h"
#include "backends/redis/backend.h"
#include "backends/redlock/backend.h"
#include "backends/zookeeper/backend.h"
#include "core/error.h"
#include "core/text.h"

namespace dlock {
namespace {

constexpr std::array kinds{
    BackendKind{"file", "file", file::open_backend},
    BackendKind{"etcd", "etcd etcds", etcd::open_backend},
    BackendKind{"redis", "redis rediss redis+unix redis+sentinel rediss+sentinel",
                redis::open_backend},
    BackendKind{"redlock", "redlock redlocks", redlock::open_backend},
    BackendKind{"zookeeper", "zk zookeeper zks zookeepers", zookeeper::open_backend},
};

}  // namespace

std::span<const BackendKind> backend_kinds() {
  return kinds;
}

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  std::vector<std::string> known;
  for (const auto& kind : kinds) {
    const auto schemes = split(kind.schemes, ' ');
    if (std::ranges::find(schemes, config.url.scheme) != schemes.end()) {
      return kind.open(config);
    }
    known.insert(known.end(), schemes.begin(), schemes.end());
  }
  throw usage_error(
      fmt::format("the backend URL has the unknown scheme {}", quote(config.url.scheme)),
      "use one of " + join(known, ", "));
}

}  // namespace dlock
