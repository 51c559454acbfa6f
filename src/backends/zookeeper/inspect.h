#pragma once

#include <vector>

#include "backends/zookeeper/lease_dates.h"
#include "core/deadline.h"
#include "core/inspection.h"
#include "core/url.h"

namespace dlock::zookeeper {

/// Asks each of `hosts` about itself. `link` is that of a session for which `asked` was asked.
Inspection inspect_servers(const std::vector<Endpoint>& hosts, Millis asked, const Link& link,
                           Deadline deadline);

}  // namespace dlock::zookeeper
