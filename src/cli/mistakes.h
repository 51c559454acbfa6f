#pragma once

#include <string_view>

#include "cli/catalog.h"
#include "core/error.h"

// Usage errors that guess what was meant. None repeats a word that could hold a password.
namespace dlock {

Error unknown_command(std::string_view word);
Error unknown_option(const CommandSpec& command, std::string_view word);
Error missing_separator(const CommandSpec& command);

/// The hint for any other mistake.
std::string usage_of(const CommandSpec& command);

}  // namespace dlock
