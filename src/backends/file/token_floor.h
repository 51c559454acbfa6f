#pragma once

#include "backends/file/directory.h"
#include "core/claim.h"

namespace dlock::file {

/// A token above `previous`, no lower than the time in microseconds, and above every token that
/// this user has drawn in `directory`. So tokens rise after an idle lock's file has gone, even if
/// the clock is set back.
Token draw_token(const Directory& directory, Token previous);

}  // namespace dlock::file
