#include "cli/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/console.h"
#include "core/text.h"

namespace dlock {
namespace {

/// fmt pads by display width, so the padding that it adds gives the width away.
std::size_t width_of(std::string_view text) {
  const auto roomy = text.size() * 2;
  return roomy - (fmt::formatted_size("{:{}}", text, roomy) - text.size());
}

std::string line_of(const std::vector<std::string>& cells, const std::vector<std::size_t>& widths,
                    Colour first) {
  std::string line;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (widths[column] != 0) {
      const auto cell = cells[column].empty() ? "-" : cells[column];
      line += painted(cell, column == 0 ? first : Colour::none);
      line.append(widths[column] + 2 - width_of(cell), ' ');
    }
  }
  line.resize(line.find_last_not_of(' ') + 1);
  return line;
}

}  // namespace

std::string painted(std::string_view text, Colour colour) {
  constexpr std::array codes{0, 1, 2, 31, 32, 33};
  static const bool wanted = Console::has_colour();
  return wanted && colour != Colour::none
             ? fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(colour)), text)
             : std::string(text);
}

std::string clipped(std::string_view text, std::size_t columns) {
  while (!text.empty() && (!is_utf8(text) || width_of(text) > columns)) {
    text.remove_suffix(1);
  }
  return std::string(text);
}

void Table::add(Row row) {
  for (auto& cell : row.cells) {
    cell = printable(cell);
  }
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<std::size_t> widths(headings_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (const auto& cell = row.cells[column]; !cell.empty()) {
        widths[column] = std::max({widths[column], width_of(cell), headings_[column].size()});
      }
    }
  }
  auto text = painted(line_of(headings_, widths, Colour::none), Colour::bold) + '\n';
  for (const auto& row : rows_) {
    text += line_of(row.cells, widths, row.colour) + '\n';
    for (const auto& detail : row.details) {
      text += painted("  " + printable(detail), Colour::dim) + '\n';
    }
  }
  return text;
}

}  // namespace dlock
