#include "posix/failure.h"

#include <fmt/core.h>

#include <system_error>

namespace dlock::posix {

std::string error_text(int number) {
  return std::generic_category().message(number);
}

Error failure(std::string_view action, int number) {
  const bool refused = number == EACCES || number == EPERM;
  const char* remedy = number == EMFILE   ? "raise the limit on open files (ulimit -n)"
                       : number == EAGAIN ? "raise the limit on processes (ulimit -u)"
                                          : "";
  return {refused ? Error::Kind::denied : Error::Kind::io,
          fmt::format("cannot {}: {}", action, error_text(number)), remedy};
}

}  // namespace dlock::posix
