#include "cli/commands.h"
#include "cli/target.h"

namespace dlock {
namespace {

void release(const Target& target, bool forgive_no_claim) {
  const auto holders = find_holders(target.store, target.selector);
  if (!holders.empty() || !forgive_no_claim) {
    release_claim(target.store, target.selector, holders);
  }
}

}  // namespace

Exit release_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  // These are what the variables of a step that never ran expand to.
  const bool no_name = !arguments.words.empty() && arguments.words.front().empty();
  if (arguments.if_acquired &&
      (arguments.token == "" || (no_name && !arguments.token && !arguments.owner))) {
    return {};
  }
  if (!arguments.if_acquired || arguments.token) {
    release(require_target(call), false);
  } else if (const auto target = find_target(call)) {
    release(*target, arguments.owner.has_value());
  } else if (arguments.owner) {
    call.console.notice("nothing was released: there is no NAME, and DLOCK_HELD has no entry");
  }
  return {};
}

}  // namespace dlock
