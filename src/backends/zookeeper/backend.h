#pragma once

#include <memory>

#include "core/backend.h"

namespace dlock::zookeeper {

std::unique_ptr<Backend> open_backend(const BackendConfig& config);

}  // namespace dlock::zookeeper
