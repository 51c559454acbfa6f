#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "core/time.h"

namespace dlock {

/// How far the local clock is ahead of UTC at an instant.
using TimeZone = std::function<std::chrono::seconds(WallTime)>;

/// The name of the period that `time` is in, when days are cut into pieces of `length` from local
/// midnight: the date for a whole day, and otherwise the instant at which the period began. An
/// hour that the clock repeats is therefore two periods, and one that it skips is none.
std::string period_at(WallTime time, std::chrono::seconds length, const TimeZone& zone);

/// The record that a period's job is done.
struct Done {
  std::string period;
  std::string host;
  WallTime at;

  /// "1 PERIOD HOST SECONDS", where 1 is the format version.
  [[nodiscard]] std::string encode() const;
  static std::optional<Done> decode(std::string_view stored);

  bool operator==(const Done&) const = default;
};

}  // namespace dlock
