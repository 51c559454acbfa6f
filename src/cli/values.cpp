#include "cli/values.h"

#include <fmt/core.h>

#include "core/duration.h"
#include "core/error.h"
#include "core/text.h"
#include "posix/process.h"

namespace dlock {

std::optional<Millis> duration_value(const Arguments::Text& text, std::string_view option,
                                     Millis least) {
  if (!nonempty_value(text, option)) {
    return std::nullopt;
  }
  const auto value = parse_duration(*text, option);
  if (value < least) {
    throw usage_error(fmt::format("{}: {} is too short", option, quote(*text)),
                      "use at least " + format_duration(least));
  }
  return value;
}

std::optional<int> integer_value(const Arguments::Text& text, std::string_view option, int least,
                                 int most) {
  if (!nonempty_value(text, option)) {
    return std::nullopt;
  }
  const auto value = parse_integer<int>(trim(*text));
  if (!value || *value < least || *value > most) {
    throw usage_error(fmt::format("{}: {} is not a whole number from {} to {}", option,
                                  quote(*text), least, most));
  }
  return value;
}

std::optional<Token> token_value(const Arguments::Text& text, std::string_view option) {
  if (!nonempty_value(text, option)) {
    return std::nullopt;
  }
  const auto token = Token::parse(trim(*text));
  if (!token) {
    throw usage_error(fmt::format("{}: {} is not a token", option, quote(*text)),
                      "a token is a positive integer below 2^53, as 'dlock status' shows");
  }
  return token;
}

Arguments::Text text_value(const Arguments::Text& text, std::string_view option) {
  if (text && text->size() > Claim::max_text_bytes) {
    throw usage_error(fmt::format("{} has {} bytes", option, text->size()),
                      fmt::format("use at most {}", Claim::max_text_bytes));
  }
  if (text && !is_utf8(*text)) {
    throw usage_error(fmt::format("{} is not valid UTF-8", option), "convert it with iconv");
  }
  return text;
}

Arguments::Text nonempty_value(const Arguments::Text& text, std::string_view option) {
  if (text && text->empty()) {
    throw usage_error(fmt::format("{} is empty", option), "is a variable unset?");
  }
  return text;
}

Arguments::Text owner_value(const Arguments& arguments) {
  // The lines that have it elsewhere than at their end would name another owner.
  if (arguments.owner && arguments.owner->ends_with('\r')) {
    throw usage_error("--owner ends in a carriage return",
                      "was the script saved with Windows line endings?");
  }
  return text_value(nonempty_value(arguments.owner, "--owner"), "--owner");
}

std::optional<Millis> chosen_ttl(const Arguments& arguments) {
  const char* source = arguments.ttl ? "--ttl" : "DLOCK_TTL";
  const auto ttl =
      duration_value(arguments.ttl ? arguments.ttl : posix::environment(source), source, 1s);
  if (ttl > 7 * 24h) {
    throw usage_error(fmt::format("{} is too long", source),
                      "use at most 7d; a lease is renewed, so it need not cover the job");
  }
  return ttl;
}

void refuse_together(bool both, std::string_view one, std::string_view other, std::string why) {
  if (both) {
    throw usage_error(fmt::format("{} cannot be used with {}", one, other), std::move(why));
  }
}

}  // namespace dlock
