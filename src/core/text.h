#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dlock {

/// Writes every byte outside [A-Za-z0-9._:-] and `also_plain` as %XX.
std::string percent_encode(std::string_view text, std::string_view also_plain = {});

/// Empty if a % is not followed by two hex digits. A + stays a +.
std::optional<std::string> percent_decode(std::string_view text);

bool is_utf8(std::string_view text);

/// True for valid UTF-8 without control characters.
bool is_printable(std::string_view text);

/// Safe for a terminal: control characters and invalid bytes become \xNN.
std::string printable(std::string_view text);

/// printable(), in single quotes.
std::string quote(std::string_view text);

std::string lower_case(std::string_view text);

/// Without the ASCII white space at both ends.
std::string_view trim(std::string_view text);

/// Keeps empty pieces; an empty `text` is one empty piece.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether `word` is one of `words`, which are separated by spaces.
bool has_word(std::string_view words, std::string_view word);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// Empty unless the whole of `text` is a number that fits.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace dlock
