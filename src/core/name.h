#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace dlock {

/// A lock's name: 1 to 200 bytes of UTF-8 without control characters.
class Name {
 public:
  static constexpr std::size_t max_bytes = 200;

  /// Throws a usage Error that says what is wrong with `text`.
  explicit Name(std::string text);

  /// A name that dlock has chosen, and no user.
  static Name made_up(std::string text);

  /// The inverse of encoded(). Empty for a key that encoded() would not have made.
  static std::optional<Name> from_encoded(std::string_view key);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool is_made_up() const { return made_up_; }

  /// The name as every store spells it: one path segment of [A-Za-z0-9._:%-], never "." or "..".
  [[nodiscard]] std::string encoded() const;

  bool operator==(const Name& other) const { return text_ == other.text_; }
  std::strong_ordering operator<=>(const Name& other) const {
    return text_.compare(other.text_) <=> 0;
  }

 private:
  std::string text_;
  bool made_up_ = false;
};

/// How the encoded form of every name that starts with `prefix` begins. Names that do not start
/// with `prefix` may begin the same way.
std::string encoded_prefix(std::string_view prefix);

}  // namespace dlock
