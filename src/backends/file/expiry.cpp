#include "backends/file/expiry.h"

#include <fmt/core.h>

#include <cstdint>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/file.h"

namespace dlock::file {
namespace {

const std::string& this_boot() {
  static const std::string id = [] {
    const auto text = posix::read_file("/proc/sys/kernel/random/boot_id", 64);
    if (!text) {
      throw posix::failure("read /proc/sys/kernel/random/boot_id");
    }
    return std::string(trim(*text));
  }();
  return id;
}

}  // namespace

Expiry Expiry::after(Millis ttl) {
  return {this_boot(), posix::now() + ttl,
          posix::wall_now() + std::chrono::ceil<std::chrono::seconds>(ttl) + 1s};
}

std::optional<Expiry> Expiry::parse(std::string_view text) {
  constexpr std::int64_t far_future = std::int64_t{1} << 40;
  const auto fields = split(text, '/');
  if (fields.size() != 3) {
    return std::nullopt;
  }
  const auto at = parse_integer<std::int64_t>(fields[1]).value_or(-1);
  const auto wall = parse_integer<std::int64_t>(fields[2]).value_or(-1);
  if (at < 0 || wall < 0 || wall > far_future) {
    return std::nullopt;
  }
  return Expiry{std::string(fields[0]), Instant(BootClock::duration(at)),
                WallTime(std::chrono::seconds(wall))};
}

std::string Expiry::text() const {
  return fmt::format("{}/{}/{}", boot_id, at.time_since_epoch().count(),
                     wall.time_since_epoch().count());
}

Millis Expiry::remaining() const {
  return boot_id == this_boot() ? std::chrono::floor<Millis>(at - posix::now())
                                : wall - posix::wall_now();
}

}  // namespace dlock::file
