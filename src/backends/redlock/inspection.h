#pragma once

#include "backends/redlock/quorum.h"
#include "core/inspection.h"

namespace dlock::redlock {

/// Looks at each node, and at whether they are independent.
Inspection inspect_nodes(Quorum& quorum, const redis::Settings& settings, Deadline deadline);

}  // namespace dlock::redlock
