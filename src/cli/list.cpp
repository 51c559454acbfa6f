#include <unistd.h>

#include "cli/commands.h"
#include "cli/lock_tables.h"
#include "cli/store_options.h"
#include "lock/claims.h"

namespace dlock {

Exit list_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  const auto store = StoreOptions(call).open();
  const auto locks = list_locks(store, arguments.words.empty() ? "" : arguments.words.front());
  if (arguments.json) {
    Console::print(json::locks(locks, source_of(store)));
  } else if (arguments.names) {
    std::string lines;
    for (const auto& lock : locks) {
      lines += lock.name.text() + '\n';
    }
    Console::print(lines);
  } else if (!locks.empty()) {
    Console::print(list_table(locks));
  } else if (::isatty(STDOUT_FILENO) != 0) {
    call.console.notice("found no locks on " + store.url().display());
  }
  return {};
}

}  // namespace dlock
