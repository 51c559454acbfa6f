#include <cstdlib>
#include <exception>

#include "cli/catalog.h"
#include "cli/help.h"

namespace dlock {
namespace {

Exit dispatch(std::vector<std::string> line, Console& console,
              const posix::CommandLine& command_line) {
  posix::reserve_standard_descriptors();
  const auto arguments = parse_arguments(std::move(line));
  if (arguments.version || arguments.help) {
    Console::print(arguments.version              ? version_text()
                   : arguments.command == nullptr ? general_help()
                                                  : command_help(*arguments.command));
    return {};
  }
  console.set_level(arguments.verbose ? Console::Level::verbose
                    : arguments.quiet ? Console::Level::quiet
                                      : Console::Level::normal);
  return arguments.command->execute({arguments, console, command_line});
}

Exit dispatch_and_explain(const posix::CommandLine& command_line) {
  auto line = command_line.arguments();
  command_line.hide_passwords();
  Console console(asks_for_json(line));
  try {
    return dispatch(std::move(line), console, command_line);
  } catch (const Error& error) {
    console.error(error);
    return Exit::of(error.kind);
  } catch (const std::exception& surprise) {
    console.error({Error::Kind::internal, std::string("internal error: ") + surprise.what()});
    return Exit::of(Error::Kind::internal);
  }
}

}  // namespace
}  // namespace dlock

int main(int argc, char** argv) {
  const auto exit = dlock::dispatch_and_explain({argc, argv});
  if (exit.signal != 0) {
    dlock::posix::die_of(exit.signal);
  }
  // Nothing is buffered, and a thread may still be inside a name lookup.
  std::_Exit(exit.status);
}
