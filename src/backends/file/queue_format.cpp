#include "backends/file/queue_format.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"

namespace dlock::file {
namespace {

constexpr std::string_view signature = "dlock-queue 1 ";
constexpr std::string_view no_expiry = "-";
constexpr std::size_t shortest_usual_row = 160;

std::string_view take_until(std::string_view& text, char separator) {
  const auto taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::optional<Row> parse_row(std::string_view line) {
  const auto serial = Token::parse(take_until(line, ' '));
  const auto ticket = Token::parse(take_until(line, ' '));
  const auto version = parse_integer<std::uint32_t>(take_until(line, ' '));
  const auto expiry_text = take_until(line, ' ');
  const auto expiry = expiry_text == no_expiry ? std::nullopt : Expiry::parse(expiry_text);
  if (!serial || !ticket || !version || (!expiry && expiry_text != no_expiry)) {
    return std::nullopt;
  }
  return Row{*serial, *ticket, *version, expiry, line};
}

}  // namespace

std::optional<Header> Header::parse(std::string_view text) {
  if (text.size() != size || !text.starts_with(signature)) {
    return std::nullopt;
  }
  text = trim(text.substr(signature.size()));
  const auto offset = parse_integer<std::uint32_t>(take_until(text, ' '));
  const auto length = parse_integer<std::uint32_t>(take_until(text, ' '));
  const auto last = text == "0" ? Token{} : Token::parse(text);
  if (!offset || *offset < size || !length || !last) {
    return std::nullopt;
  }
  return Header{*offset, *length, *last};
}

std::string Header::text() const {
  auto line = fmt::format("{}{} {} {}", signature, offset, length, last.value);
  line.resize(size - 1, ' ');
  return line + '\n';
}

std::optional<std::vector<Row>> parse_rows(std::string_view text) {
  std::vector<Row> rows;
  rows.reserve(text.size() / shortest_usual_row + 1);
  while (!text.empty()) {
    auto row = parse_row(take_until(text, '\n'));
    if (!row) {
      return std::nullopt;
    }
    rows.push_back(std::move(*row));
  }
  return rows;
}

std::string format_rows(const std::vector<Row>& rows) {
  // Growing step by step would touch twice the memory, which is most of what a long queue costs.
  std::size_t size = 0;
  for (const auto& row : rows) {
    size += row.claim.size() + shortest_usual_row;
  }
  std::string text;
  text.reserve(size);
  for (const auto& row : rows) {
    text += fmt::format("{} {} {} {} ", row.serial.value, row.ticket.value, row.version,
                        row.expiry ? row.expiry->text() : no_expiry);
    text += row.claim;
    text += '\n';
  }
  return text;
}

}  // namespace dlock::file
