#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/claim.h"
#include "posix/fd.h"

namespace dlock {

/// The content of a fence file: "dlock-fence 1 TOKEN", where 1 is the format version.
std::string format_fence(Token token);
std::optional<Token> parse_fence(std::string_view content);

/// Waits until no one else is at the fence `path`, and records `token` there durably. Others stay
/// out while the result is open. Throws a `lost` Error if a greater token has been there.
posix::Fd pass_fence(const std::string& path, Token token);

}  // namespace dlock
