#include "cli/help.h"

#include <fmt/core.h>

#include "backends/registry.h"
#include "core/text.h"

namespace dlock {

std::string general_help() {
  std::string text =
      "dlock: a lock for scripts, cron and CI, whose job never outlives it\n"
      "\n"
      "Examples:\n"
      "  dlock run -- ./backup.sh                  one at a time on this host\n"
      "  dlock run -b redis://db1 -- ./backup.sh   one at a time on all hosts\n"
      "  dlock run -n backup -- ./backup.sh        exit 75 rather than wait\n"
      "  dlock status backup                       who holds it?\n"
      "\n"
      "Commands:\n";
  for (const auto& command : command_specs()) {
    text += fmt::format("  {:9}{}\n", command.name, command.summary);
  }
  text += "\nURL schemes, for -b or $DLOCK_BACKEND:\n";
  for (const auto& kind : backend_kinds()) {
    text += fmt::format("  {:11}{}\n", kind.name, kind.schemes);
  }
  return text +
         "\n"
         "Exit status: the job's own, or 64 usage, 69 store unavailable, 75 busy,\n"
         "76 lock lost, 77 refused, 124 out of time.\n"
         "\n"
         "See 'dlock COMMAND --help' and 'man dlock'.\n";
}

std::string command_help(const CommandSpec& command) {
  auto text = fmt::format("dlock {}: {}\n\nExamples:\n", command.name, command.summary);
  for (const auto example : split(command.examples, '\n')) {
    text += fmt::format("  {}\n", example);
  }
  text += fmt::format("\nUsage:\n  dlock {} {}\n\nOptions:\n", command.name, command.synopsis);
  for (const auto& option : options_of(command)) {
    const auto short_name = option.flags.substr(0, option.flags.find("--"));
    text += fmt::format("  {:4}{:24}{}\n", short_name,
                        fmt::format("{} {}", option.long_name(), option.value), option.help);
  }
  return text;
}

std::string version_text() {
  return "dlock " DLOCK_VERSION "\n";
}

}  // namespace dlock
