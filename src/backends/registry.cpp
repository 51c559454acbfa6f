#include "backends/registry.h"

#include <fmt/core.h>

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
    BackendKind{"redis", "redis rediss redis+unix redis+sentinel rediss+sentinel",
                redis::open_backend},
    BackendKind{"redlock", "redlock redlocks", redlock::open_backend},
    BackendKind{"etcd", "etcd etcds", etcd::open_backend},
    BackendKind{"zookeeper", "zk zookeeper", zookeeper::open_backend, "zks zookeepers"},
};

}  // namespace

std::span<const BackendKind> backend_kinds() {
  return kinds;
}

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  std::vector<std::string> known;
  for (const auto& kind : kinds) {
    if (has_word(kind.schemes, config.url.scheme) ||
        has_word(kind.refused_schemes, config.url.scheme)) {
      return kind.open(config);
    }
    known.emplace_back(kind.schemes);
  }
  throw usage_error(
      fmt::format("the backend URL has the unknown scheme {}", quote(config.url.scheme)),
      "use one of: " + join(known, " "));
}

}  // namespace dlock
