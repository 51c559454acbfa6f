#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/time.h"

namespace dlock::file {

/// When a detached claim ends. The boot clock decides; only after a reboot does the calendar.
struct Expiry {
  std::string boot_id;
  Instant at;
  WallTime wall;

  static Expiry after(Millis ttl);
  static std::optional<Expiry> parse(std::string_view text);

  /// One word.
  [[nodiscard]] std::string text() const;

  /// Negative once it has passed.
  [[nodiscard]] Millis remaining() const;
};

}  // namespace dlock::file
