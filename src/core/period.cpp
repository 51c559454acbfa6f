#include "core/period.h"

#include <fmt/core.h>

#include <cstdint>

#include "core/duration.h"
#include "core/text.h"

namespace dlock {
namespace {

using std::chrono::seconds;

/// The first instant after `before` that has the offset of `after`.
WallTime clock_change(WallTime before, WallTime after, const TimeZone& zone) {
  const auto offset = zone(after);
  while (after - before > 1s) {
    const auto middle = before + (after - before) / 2;
    (zone(middle) == offset ? after : before) = middle;
  }
  return after;
}

WallTime period_start(WallTime time, seconds length, const TimeZone& zone) {
  const auto local = [&](WallTime instant) { return instant.time_since_epoch() + zone(instant); };
  const auto start = time - local(time) % length;
  if (zone(start) == zone(time)) {
    return start;
  }
  // The clock was changed since. That began a period only if it jumped over a boundary.
  const auto change = clock_change(start, time, zone);
  const bool crossed = local(change - 1s) / length != local(change) / length;
  return crossed ? change : period_start(change - 1s, length, zone);
}

}  // namespace

std::string period_at(WallTime time, seconds length, const TimeZone& zone) {
  if (length == 24h) {
    const auto local = format_time(time + zone(time));
    return local.substr(0, local.find('T'));
  }
  return format_time(period_start(time, length, zone));
}

std::string Done::encode() const {
  return fmt::format("1 {} {} {}", period, percent_encode(host), at.time_since_epoch().count());
}

std::optional<Done> Done::decode(std::string_view stored) {
  const auto fields = split(stored, ' ');
  if (fields.size() != 4 || fields[0] != "1") {
    return std::nullopt;
  }
  auto host = percent_decode(fields[2]);
  const auto at = parse_integer<std::uint32_t>(fields[3]);
  if (!host || !at) {
    return std::nullopt;
  }
  return Done{std::string(fields[1]), std::move(*host), WallTime(seconds(*at))};
}

}  // namespace dlock
