#pragma once

#include <poll.h>

#include <span>

#include "core/deadline.h"

namespace dlock::posix {

/// The one place where dlock blocks. True once one of `descriptors` has `revents`; false at the
/// deadline, or when its interrupt fires. A deadline in the past still looks once.
bool wait(std::span<pollfd> descriptors, Deadline deadline);

bool wait_readable(int descriptor, Deadline deadline);

void sleep_until(Deadline deadline);

/// True if the time is up or the interrupt has fired.
bool passed(Deadline deadline);

}  // namespace dlock::posix
