#pragma once

#include <cerrno>
#include <string>
#include <string_view>

#include "core/error.h"

namespace dlock::posix {

std::string error_text(int number);

/// "cannot ACTION: REASON". A refusal by permissions is `denied`, and all else `io`.
Error failure(std::string_view action, int number = errno);

/// Passes on the result of a system call, or throws failure(action) if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) {
    throw failure(action);
  }
  return result;
}

}  // namespace dlock::posix
