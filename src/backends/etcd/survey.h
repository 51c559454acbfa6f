#pragma once

#include <string_view>

#include "backends/etcd/client.h"
#include "backends/etcd/layout.h"

// Locks as an onlooker sees them: Backend::read() and Backend::list(). Each takes two round trips.
namespace dlock::etcd {

LockState read_lock(Client& client, const Layout& layout, const Name& name, Deadline deadline);

ListPage list_locks(Client& client, const Layout& layout, std::string_view prefix,
                    std::string_view cursor, Deadline deadline);

}  // namespace dlock::etcd
