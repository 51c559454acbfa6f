#pragma once

#include <string>

#include "cli/catalog.h"

namespace dlock {

std::string general_help();
std::string command_help(const CommandSpec& command);
std::string version_text();

}  // namespace dlock
