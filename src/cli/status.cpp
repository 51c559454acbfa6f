#include "cli/commands.h"
#include "cli/lock_tables.h"
#include "cli/store_options.h"

namespace dlock {

Exit status_command(const Invocation& call) {
  const Name name(call.arguments.words.front());
  const auto store = StoreOptions(call).open();
  const auto lock = store.read(name);
  const auto source = source_of(store);
  Console::print(call.arguments.json ? json::lock(lock, source) : status_table(lock, source));
  return {};
}

}  // namespace dlock
