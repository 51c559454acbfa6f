#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "cli/commands.h"

// Every command and option, once: the parser and the help are both made from these tables.
namespace dlock {

struct CommandSpec {
  enum class Job { none, optional, required };

  std::string_view name;
  Exit (*execute)(const Invocation&);
  std::size_t least_words;
  std::size_t most_words;
  Job job;
  std::string_view synopsis;
  std::string_view summary;
  std::string_view examples;
};

struct OptionSpec {
  std::string_view flags;  // "-w,--wait"
  std::string_view value;  // "DUR", or empty for a switch.
  std::variant<bool Arguments::*, Arguments::Text Arguments::*> field;
  std::string_view commands;  // Separated by spaces.
  std::string_view help;

  [[nodiscard]] std::string_view long_name() const { return flags.substr(flags.find("--")); }
};

std::span<const CommandSpec> command_specs();

std::vector<OptionSpec> options_of(const CommandSpec& command);

}  // namespace dlock
