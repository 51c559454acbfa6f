#pragma once

#include "backends/etcd/client.h"
#include "core/inspection.h"

namespace dlock::etcd {

/// Backend::inspect(), for locks with a lease of `ttl`.
Inspection inspect_cluster(Client& client, Millis ttl, Deadline deadline);

}  // namespace dlock::etcd
