#pragma once

#include <string>
#include <string_view>

#include "core/time.h"

namespace dlock {

/// Reads 30, 1.5, 500ms, 30s, 5min, 1h30m or 1d, in either case. A bare number is seconds.
/// Throws a usage Error that names `what`, such as "--ttl".
Millis parse_duration(std::string_view text, std::string_view what);

/// For people, in at most two units: 500ms, 1.5s, 27s, 3m20s, 2h, 1d6h.
std::string format_duration(Millis span);

/// 2027-01-02T03:00:00Z
std::string format_time(WallTime time);

}  // namespace dlock
