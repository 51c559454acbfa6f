#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cli/arguments.h"
#include "core/claim.h"

// Each reads one option's value, if it was given, or throws a usage Error that names `option`.
namespace dlock {

std::optional<Millis> duration_value(const Arguments::Text& text, std::string_view option,
                                     Millis least = 0ms);

std::optional<int> integer_value(const Arguments::Text& text, std::string_view option, int least,
                                 int most);

std::optional<Token> token_value(const Arguments::Text& text, std::string_view option);

/// UTF-8 that fits in a claim.
Arguments::Text text_value(const Arguments::Text& text, std::string_view option);

Arguments::Text nonempty_value(const Arguments::Text& text, std::string_view option);

Arguments::Text owner_value(const Arguments& arguments);

/// --ttl, or else DLOCK_TTL.
std::optional<Millis> chosen_ttl(const Arguments& arguments);

/// Throws a usage Error if `both`.
void refuse_together(bool both, std::string_view one, std::string_view other, std::string why);

}  // namespace dlock
