#include "cli/mistakes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "core/text.h"

namespace dlock {
namespace {

// What other lock tools call the same thing.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> synonyms{{
    {"lock", "run"},
    {"exec", "run"},
    {"unlock", "release"},
    {"ls", "list"},
    {"show", "status"},
    {"--timeout", "--wait"},
    {"--nb", "--nonblock"},
    {"--url", "--backend"},
    {"--password", "--password-file"},
}};

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

std::optional<std::string_view> nearest(std::string_view typed,
                                        const std::vector<std::string_view>& known) {
  auto word = lower_case(typed);
  for (const auto& [theirs, ours] : synonyms) {
    word = word == theirs ? ours : word;
  }
  const auto distance = [&](std::string_view one) {
    return word.size() > 3 && one.starts_with(word) ? 1 : edit_distance(word, one);
  };
  const auto best = std::ranges::min(known, {}, distance);
  return word.size() > 2 && distance(best) <= 2 ? std::optional(best) : std::nullopt;
}

/// Up to where a value or a URL's credentials could begin.
std::string_view harmless_part(std::string_view word) {
  const bool is_short_option = word.starts_with('-') && !word.starts_with("--");
  return word.substr(0, is_short_option ? 2 : word.find_first_of("=:@"));
}

}  // namespace

Error unknown_command(std::string_view word) {
  word = harmless_part(word);
  if (word.starts_with('-')) {
    return usage_error(fmt::format("{} comes before any command", quote(word)),
                       "the command is first, as in: dlock run -n backup -- ./backup.sh");
  }
  std::vector<std::string_view> known;
  for (const auto& command : command_specs()) {
    known.push_back(command.name);
  }
  const auto meant = nearest(word, known);
  return usage_error(fmt::format("there is no command {}", quote(word)),
                     meant ? fmt::format("did you mean 'dlock {}'?", *meant)
                           : "to run a job, use 'dlock run [NAME] -- COMMAND'; see 'dlock --help'");
}

Error unknown_option(const CommandSpec& command, std::string_view word) {
  word = harmless_part(word);
  std::vector<std::string_view> known;
  for (const auto& option : options_of(command)) {
    known.push_back(option.long_name());
  }
  const auto meant = nearest(word, known);
  return usage_error(fmt::format("'dlock {}' has no option {}", command.name, quote(word)),
                     meant ? fmt::format("did you mean {}?", *meant)
                           : fmt::format("see 'dlock {} --help'", command.name));
}

Error missing_separator(const CommandSpec& command) {
  return usage_error("'--' is required before the command to run", usage_of(command));
}

std::string usage_of(const CommandSpec& command) {
  return fmt::format("dlock {} {}", command.name, command.synopsis);
}

}  // namespace dlock
