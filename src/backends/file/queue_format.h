#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/file/expiry.h"
#include "core/claim.h"

namespace dlock::file {

/// The start of a queue file. Rows are written where the old ones are not, and this is written
/// last, so a writer that is killed or runs out of space changes nothing.
struct Header {
  static constexpr std::size_t size = 64;

  std::size_t offset = size;
  std::size_t length = 0;
  Token last;

  static std::optional<Header> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// One claim, on one line.
struct Row {
  Token serial;  // Unique. The claim lives while the byte at this offset is locked.
  Token ticket;
  std::int64_t version = 0;
  std::optional<Expiry> expiry;  // Of a detached claim, which needs no locked byte.
  std::string_view claim;
};

/// The rows refer to `text`.
std::optional<std::vector<Row>> parse_rows(std::string_view text);

std::string format_rows(const std::vector<Row>& rows);

}  // namespace dlock::file
