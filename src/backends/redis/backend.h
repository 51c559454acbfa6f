#pragma once

#include <memory>

#include "core/backend.h"

namespace dlock::redis {

/// One Redis or Valkey master: named by the URL, by Sentinel or by a Cluster's redirects.
std::unique_ptr<Backend> open_backend(const BackendConfig& config);

}  // namespace dlock::redis
