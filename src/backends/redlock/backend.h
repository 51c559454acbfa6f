#pragma once

#include <memory>

#include "core/backend.h"

namespace dlock::redlock {

/// A lock on a majority of three or more independent Redis servers.
std::unique_ptr<Backend> open_backend(const BackendConfig& config);

}  // namespace dlock::redlock
