#include "cli/commands.h"
#include "cli/store_options.h"
#include "cli/values.h"
#include "lock/claims.h"

namespace dlock {

Exit break_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  const Selector selector{Name(arguments.words.front()), token_value(arguments.token, "--token")};
  refuse_together(selector.token && arguments.all, "--token", "--all", "keep one");
  if (!selector.token && !arguments.all) {
    throw usage_error("break needs --token N or --all", "'dlock status NAME' shows the tokens");
  }
  const BreakOrder order{arguments.now, duration_value(arguments.wait, "--wait")};
  break_claims(StoreOptions(call).open(), selector, order);
  return {};
}

}  // namespace dlock
