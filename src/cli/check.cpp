#include "cli/commands.h"
#include "cli/json.h"
#include "cli/target.h"

namespace dlock {

Exit check_command(const Invocation& call) {
  const auto [selector, store] = require_target(call);
  const auto entry = check_claim(store, selector);
  if (call.arguments.json) {
    Console::print(json::holder(selector.name, entry, store.url().display()));
  }
  return {};
}

}  // namespace dlock
