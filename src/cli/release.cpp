#include <algorithm>

#include "cli/commands.h"
#include "cli/target.h"

namespace dlock {
namespace {

void release(const Target& target, bool forgive_no_claim, Console& console) {
  const auto holders = find_holders(target.store, target.selector);
  if (!holders.empty() || !forgive_no_claim) {
    release_claim(target.store, target.selector, holders);
  }
  if (std::ranges::any_of(holders, &Entry::in_doubt)) {
    console.warn("released, but too few servers answer to tell whether the claim had still held");
  }
}

}  // namespace

Exit release_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  // An empty token or name is what the variable of a step that never ran expands to.
  if (arguments.if_acquired && arguments.token == "") {
    return {};
  }
  if (!arguments.if_acquired || arguments.token) {
    release(require_target(call), false, call.console);
    return {};
  }
  const bool name_is_empty = !arguments.words.empty() && arguments.words.front().empty();
  if (const auto target = name_is_empty ? std::nullopt : find_target(call)) {
    release(*target, arguments.owner.has_value(), call.console);
  } else if (arguments.owner) {
    call.console.notice("nothing was released, since no lock is named");
  }
  return {};
}

}  // namespace dlock
