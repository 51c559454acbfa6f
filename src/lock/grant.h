#pragma once

#include "core/name.h"
#include "core/queue.h"

namespace dlock {

/// A claim of this process that holds.
struct Grant {
  Name name;
  Entry entry;

  [[nodiscard]] const Claim& claim() const { return *entry.claim; }
};

}  // namespace dlock
