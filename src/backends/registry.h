#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "core/backend.h"

namespace dlock {

struct BackendKind {
  std::string_view name;
  std::string_view schemes;  // Separated by spaces.
  std::unique_ptr<Backend> (*open)(const BackendConfig& config);
  std::string_view refused_schemes = {};  // Never offered, but `open` can say why not.
};

std::span<const BackendKind> backend_kinds();

/// The store that is used when none is chosen. Fixed, so that cron and a login shell agree.
inline constexpr std::string_view default_backend_url = "file:///run/lock/dlock";

/// Picks the backend by the URL's scheme. Throws a usage Error for a URL that none accepts.
std::unique_ptr<Backend> open_backend(const BackendConfig& config);

}  // namespace dlock
