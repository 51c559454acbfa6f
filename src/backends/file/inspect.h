#pragma once

#include <string>

#include "core/inspection.h"

namespace dlock::file {

Inspection inspect_directory(const std::string& path);

}  // namespace dlock::file
