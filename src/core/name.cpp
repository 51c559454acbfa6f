#include "core/name.h"

#include <fmt/core.h>

#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace dlock {

Name::Name(std::string text) : text_(std::move(text)) {
  if (text_.empty()) {
    throw usage_error("the lock name is empty", "is a variable unset?");
  }
  if (text_.size() > max_bytes) {
    throw usage_error(fmt::format("the lock name has {} bytes", text_.size()),
                      fmt::format("use at most {}", max_bytes));
  }
  if (!is_utf8(text_)) {
    throw usage_error(fmt::format("the lock name {} is not valid UTF-8", quote(text_)),
                      "convert it with iconv, or use plain letters");
  }
  if (!is_printable(text_)) {
    throw usage_error(
        fmt::format("the lock name {} has a control character", quote(text_)),
        text_.ends_with('\r') ? "was the script saved with Windows line endings?" : "remove it");
  }
}

Name Name::made_up(std::string text) {
  Name name(std::move(text));
  name.made_up_ = true;
  return name;
}

std::optional<Name> Name::from_encoded(std::string_view key) {
  auto text = percent_decode(key);
  if (!text || text->empty() || text->size() > max_bytes || !is_printable(*text)) {
    return std::nullopt;
  }
  Name name(std::move(*text));
  return name.encoded() == key ? std::optional(std::move(name)) : std::nullopt;
}

std::string Name::encoded() const {
  if (text_ == ".") {
    return "%2E";
  }
  return text_ == ".." ? "%2E%2E" : percent_encode(text_);
}

std::string encoded_prefix(std::string_view prefix) {
  // These two begin names that are spelt in different ways.
  return prefix == "." || prefix == ".." ? "" : percent_encode(prefix);
}

}  // namespace dlock
