#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;

namespace dlock::redis {

using Command = std::vector<std::string>;

/// The command as it goes on the wire.
std::string format_command(const Command& command);

/// A RESP2 value. The accessors throw NoAnswer if it is of another kind.
struct Reply {
  enum class Kind { nil, integer, string, error, array };

  Kind kind = Kind::nil;
  std::int64_t number = 0;
  std::string bytes;
  std::vector<Reply> elements;

  [[nodiscard]] bool is_nil() const { return kind == Kind::nil; }
  [[nodiscard]] bool is_error(std::string_view starting = {}) const {
    return kind == Kind::error && bytes.starts_with(starting);
  }

  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] const std::vector<Reply>& array() const;
  [[nodiscard]] const Reply& at(std::size_t index) const;
};

/// Turns a server's bytes into replies, with hiredis's reader. It does no I/O.
class ReplyParser {
 public:
  ReplyParser();

  /// The replies that `bytes` complete. Throws NoAnswer on another protocol, or on a reply that
  /// would take more than net::max_reply_bytes; the parser is then of no more use.
  std::vector<Reply> feed(std::string_view bytes);

 private:
  struct Builder;

  std::shared_ptr<Builder> builder_;
  std::shared_ptr<redisReader> reader_;
};

}  // namespace dlock::redis
