#include "cli/commands.h"
#include "cli/grant_output.h"
#include "cli/target.h"

namespace dlock {

Exit renew_command(const Invocation& call) {
  const auto [selector, store] = require_target(call);
  const auto format = chosen_format(call.arguments, selector.name, Format::nothing);
  const Grant grant{selector.name, renew_claim(store, selector)};
  print_grant(format, store, grant, grant.claim().slot.has_value());
  return {};
}

}  // namespace dlock
