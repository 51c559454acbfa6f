#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace dlock {

enum class Colour { none, bold, dim, red, green, yellow };

/// Unchanged unless stdout wants colour.
std::string painted(std::string_view text, Colour colour);

/// The start of `text` that fits in `columns` of a terminal.
std::string clipped(std::string_view text, std::size_t columns);

/// Aligned columns for people. Text is escaped, and a column with nothing in it is left out.
class Table {
 public:
  struct Row {
    std::vector<std::string> cells;
    Colour colour = Colour::none;      // Of the first cell.
    std::vector<std::string> details;  // Lines under it, for what is too long for a column.
  };

  explicit Table(std::vector<std::string> headings) : headings_(std::move(headings)) {}

  void add(Row row);
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::string> headings_;
  std::vector<Row> rows_;
};

}  // namespace dlock
