#include "core/duration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "core/error.h"
#include "core/text.h"

namespace dlock {
namespace {

struct Unit {
  Millis size;
  std::string_view spellings;  // The first is the one that is printed.
};

constexpr std::array<Unit, 5> units{{
    {24h, "d day days"},
    {1h, "h hr hrs hour hours"},
    {1min, "m min mins minute minutes"},
    {1s, "s sec secs second seconds"},
    {1ms, "ms msec"},
}};

// Far from overflowing an Instant.
constexpr Millis longest = 3650 * 24h;

std::optional<Millis> unit_size(std::string_view word) {
  for (const auto& unit : units) {
    if (has_word(unit.spellings, word)) {
      return unit.size;
    }
  }
  return std::nullopt;
}

std::string_view take(std::string_view& text, std::string_view characters) {
  const auto taken = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(taken.size()));
  return taken;
}

/// Rounds up, so that a short wait never turns into no wait.
std::optional<Millis> times(std::string_view number, Millis unit) {
  constexpr std::size_t most_digits = 9;
  const auto pieces = split(number, '.');
  const auto fraction = pieces.size() == 2 ? pieces[1].substr(0, most_digits) : "";
  if (pieces.size() > 2 || (pieces[0].empty() && fraction.empty())) {
    return std::nullopt;
  }
  const auto whole = pieces[0].empty() ? 0 : parse_integer<std::int64_t>(pieces[0]);
  if (!whole || *whole > longest / unit) {
    return longest + 1ms;
  }
  std::int64_t scale = 1;
  for (std::size_t i = 0; i < fraction.size(); ++i) {
    scale *= 10;
  }
  const auto parts = parse_integer<std::int64_t>(fraction).value_or(0);
  return *whole * unit + (parts * unit + Millis(scale - 1)) / scale;
}

std::optional<Millis> add_up(std::string_view text) {
  std::optional<Millis> total;
  Millis last_unit = Millis::max();
  while (!text.empty()) {
    const auto number = take(text, "0123456789.");
    const auto word = take(text, "abcdefghijklmnopqrstuvwxyz");
    const bool bare = word.empty() && text.empty() && !total;
    const auto unit = bare ? 1s : unit_size(word);
    const auto part = unit && *unit < last_unit ? times(number, *unit) : std::nullopt;
    if (!part) {
      return std::nullopt;
    }
    total = total.value_or(0ms) + *part;
    last_unit = *unit;
  }
  return total;
}

std::string in_unit(Millis span, const Unit& unit) {
  return fmt::format("{}{}", span / unit.size, split(unit.spellings, ' ').front());
}

}  // namespace

Millis parse_duration(std::string_view text, std::string_view what) {
  const auto total = add_up(lower_case(trim(text)));
  if (!total) {
    throw usage_error(fmt::format("{}: {} is not a duration", what, quote(text)),
                      "write it like 30, 1.5, 500ms, 30s, 5m, 1h30m or 1d");
  }
  if (*total > longest) {
    throw usage_error(fmt::format("{}: {} is too long", what, quote(text)),
                      fmt::format("use at most {}", format_duration(longest)));
  }
  return *total;
}

std::string format_duration(Millis span) {
  span = std::max(span, 0ms);
  if (span < 1s) {
    return span == 0ms ? "0s" : in_unit(span, units.back());
  }
  if (const auto tenths = span % 1s / 100ms; span < 10s && tenths != 0) {
    return fmt::format("{}.{}s", span / 1s, tenths);
  }
  const auto* large = std::ranges::find_if(units, [&](auto& unit) { return unit.size <= span; });
  const auto& small = *std::next(large);
  const auto rest = span % large->size;
  const bool shown = small.size >= 1s && rest >= small.size;
  return in_unit(span, *large) + (shown ? in_unit(rest, small) : "");
}

std::string format_time(WallTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count());
}

}  // namespace dlock
