#pragma once

#include <memory>

#include "core/backend.h"

namespace dlock::file {

std::unique_ptr<Backend> open_backend(const BackendConfig& config);

}  // namespace dlock::file
