#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <functional>

#include "cli/catalog.h"
#include "cli/mistakes.h"
#include "core/text.h"
#include "core/url.h"

namespace dlock {
namespace {

using Words = std::vector<std::string>;
using Specs = std::vector<OptionSpec>;

bool is_option(const std::string& word) {
  return word.size() > 1 && word.starts_with('-');
}

const CommandSpec& find_command(const std::string& word) {
  const auto specs = command_specs();
  const auto found = std::ranges::find(specs, word, &CommandSpec::name);
  if (found == specs.end()) {
    throw unknown_command(word);
  }
  return *found;
}

/// The option that `word` starts with, as in `--wait`, `--wait=5` or `-w5`. Null if there is none.
const OptionSpec* option_in(std::string_view word, const Specs& specs) {
  const auto found = std::ranges::find_if(specs, [&](const OptionSpec& spec) {
    return word.starts_with("--") ? word.substr(0, word.find('=')) == spec.long_name()
                                  : word.size() > 1 && spec.flags.starts_with(word.substr(0, 2));
  });
  return found == specs.end() ? nullptr : &*found;
}

/// Backwards, as CLI11 wants them. It would take the word after an empty `--token=` for its value.
Words for_parser(const Words& words, const Specs& specs) {
  Words reversed;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    const auto* option = option_in(*word, specs);
    if (option != nullptr && !option->value.empty() &&
        *word == std::string(option->long_name()) + '=') {
      reversed.insert(reversed.end(), {"", std::string(option->long_name())});
    } else {
      reversed.push_back(*word);
    }
  }
  return reversed;
}

bool may_be_among(const Words& words, const OptionSpec& spec) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return word.starts_with("--")
               ? word.starts_with(spec.long_name())
               : word.starts_with('-') && word.find(spec.flags[1], 1) != std::string::npos;
  });
}

/// Returns the words that are not options.
Words take_options(const Words& words, Specs specs, Arguments& arguments) {
  // Setting the parser up is a measurable part of a run, so it gets only what it may need.
  std::erase_if(specs, [&](const OptionSpec& spec) { return !may_be_among(words, spec); });
  if (specs.empty()) {
    return words;
  }
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  std::vector<std::pair<OptionSpec, CLI::Option*>> options;
  for (const auto& spec : specs) {
    const std::string flags(spec.flags);
    auto* option = spec.value.empty() ? parser.add_flag(flags)->disable_flag_override()
                                      : parser.add_option(flags)->take_all();
    options.emplace_back(spec, option);
  }
  try {
    parser.parse(for_parser(words, specs));
  } catch (const CLI::ParseError& error) {
    // Its message starts with the option's name, and the rest may repeat a value.
    const std::string_view message = error.what();
    throw usage_error(fmt::format("the value of {} is missing or not wanted",
                                  printable(message.substr(0, message.find_first_of(": ")))),
                      fmt::format("see 'dlock {} --help'", arguments.command->name));
  }
  for (const auto& [spec, option] : options) {
    if (const auto* flag = std::get_if<bool Arguments::*>(&spec.field)) {
      arguments.*(*flag) = option->count() > 0;
    } else if (option->count() > 0) {
      arguments.*std::get<Arguments::Text Arguments::*>(spec.field) = option->results().back();
    }
  }
  return parser.remaining();
}

/// Whether `word` ends in an option that takes the next word as its value, as `-nw` does.
bool wants_value(std::string_view word, const Specs& specs) {
  const auto is_switch = [&](char letter) {
    const auto* option = option_in(std::string{'-', letter}, specs);
    return option != nullptr && option->value.empty();
  };
  const bool is_short = word.size() > 1 && word.starts_with('-') && !word.starts_with("--");
  if (is_short && !std::ranges::all_of(word.substr(1, word.size() - 2), is_switch)) {
    return false;
  }
  const auto* last = option_in(is_short ? std::string{'-', word.back()} : std::string(word), specs);
  return last != nullptr && !last->value.empty() && word.find('=') == std::string_view::npos;
}

/// What an unset, unquoted variable does to `--owner $ID --no-keeper`.
void refuse_swallowed_options(const Words& words, const Specs& specs) {
  for (std::size_t next = 1; next < words.size(); ++next) {
    const auto& word = words[next];
    const bool is_prose = !word.starts_with("--") && word.find(' ') != std::string::npos;
    if (const auto* swallowed = option_in(word, specs);
        swallowed != nullptr && !is_prose && wants_value(words[next - 1], specs)) {
      // Only its name is shown, since its value may be a password.
      throw usage_error(
          fmt::format("{} has no value before {}", words[next - 1], swallowed->long_name()),
          "is a variable unset? For a value that looks like an option, write --OPTION=VALUE");
    }
  }
}

/// Without "--", the job's own options would be taken for ours, and `du -sh` would ask for help.
void take_words(const Words& words, bool has_separator, Arguments& arguments) {
  const auto& command = *arguments.command;
  const bool lacks_separator = command.job == CommandSpec::Job::required && !has_separator;
  try {
    auto specs = std::ranges::any_of(words, is_option) ? options_of(command) : Specs{};
    refuse_swallowed_options(words, specs);
    arguments.words = take_options(words, std::move(specs), arguments);
  } catch (const Error&) {
    if (lacks_separator) {
      throw missing_separator(command);
    }
    throw;
  }
  const bool only_asks = (arguments.help || arguments.version) && arguments.words.empty();
  if ((lacks_separator && !only_asks) ||
      (command.job == CommandSpec::Job::optional && !has_separator &&
       std::ranges::count_if(arguments.words, std::not_fn(is_option)) > 1)) {
    throw missing_separator(command);
  }
  if (const auto stray = std::ranges::find_if(arguments.words, is_option);
      stray != arguments.words.end()) {
    throw unknown_option(command, *stray);
  }
}

/// A name may be an image's, such as docker://registry:5000/app@sha256:ab.
bool shows_password(const std::string& word) {
  return !password_in(word).empty() && word.find("@sha256:") != word.rfind('@');
}

void check_shape(const Arguments& arguments, bool has_separator) {
  const auto& command = *arguments.command;
  const auto count = arguments.words.size();
  if (std::ranges::any_of(arguments.words, shows_password)) {
    throw usage_error("a URL with a password stands where a name should",
                      "is -b missing before it?");
  }
  if (has_separator && command.job != CommandSpec::Job::none && arguments.job.empty()) {
    throw usage_error("there is no command after '--'", usage_of(command));
  }
  if (count < command.least_words || count > command.most_words) {
    const bool has_job = has_separator && command.job == CommandSpec::Job::none;
    throw usage_error(fmt::format("'dlock {}' has too {} arguments", command.name,
                                  count < command.least_words ? "few" : "many"),
                      has_job ? "it runs no command; 'dlock run' does" : usage_of(command));
  }
}

}  // namespace

Arguments parse_arguments(Words line) {
  Arguments arguments;
  if (line.empty()) {
    throw usage_error("no command was given", "try 'dlock run -- COMMAND', or see 'dlock --help'");
  }
  const auto& first = line.front();
  arguments.help = first == "--help" || first == "-h" || first == "help";
  arguments.version = first == "--version" || first == "-V" || first == "version";
  if (arguments.help || arguments.version) {
    arguments.command = line.size() > 1 ? &find_command(line[1]) : nullptr;
    return arguments;
  }
  const auto& command = *(arguments.command = &find_command(first));

  const auto separator = std::ranges::find(line, "--");
  const bool has_separator = separator != line.end();
  take_words({line.begin() + 1, separator}, has_separator, arguments);
  if (arguments.help || arguments.version) {
    return arguments;
  }
  auto& rest = command.job == CommandSpec::Job::none ? arguments.words : arguments.job;
  rest.insert(rest.end(), std::make_move_iterator(has_separator ? separator + 1 : separator),
              std::make_move_iterator(line.end()));
  check_shape(arguments, has_separator);
  return arguments;
}

bool asks_for_json(const Words& line) {
  const auto end = std::ranges::find(line, "--");
  for (auto word = line.begin(); word != end; ++word) {
    const auto option = *word == "--format" && word + 1 != end ? *word + "=" + word[1] : *word;
    if (option == "--json" || lower_case(option) == "--format=json") {
      return true;
    }
  }
  return false;
}

}  // namespace dlock
