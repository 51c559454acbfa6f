#pragma once

#include <ctime>

#include "core/time.h"

namespace dlock::posix {

Instant now();

WallTime wall_now();

timespec to_timespec(BootClock::duration span);

}  // namespace dlock::posix
