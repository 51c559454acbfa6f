#pragma once

#include "backends/zookeeper/tree.h"

namespace dlock::zookeeper {

/// Detached claims and records are persistent, and a name may never be used again. So whoever adds
/// one also clears out the expired ones of all names, if no one has lately. That takes about a
/// second at most, and without an answer it leaves the work to the next.
void sweep_if_due(Tree& tree);

}  // namespace dlock::zookeeper
