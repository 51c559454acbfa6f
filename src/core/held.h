#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/claim.h"
#include "core/name.h"

namespace dlock {

/// One entry of DLOCK_HELD: a lock that is held around this process.
struct HeldLock {
  std::string backend;  // A URL without a password.
  Name name;
  Token token;
  ClaimId id;

  bool operator==(const HeldLock&) const = default;
};

/// Outermost first. Entries that cannot be read are left out: they could not let anyone in.
std::vector<HeldLock> parse_held(std::string_view text);

/// Needs no quoting in a shell or in an environment file.
std::string format_held(const std::vector<HeldLock>& locks);

}  // namespace dlock
