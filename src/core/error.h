#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace dlock {

/// A failure that trying again will not cure. Neither text may contain a secret.
struct Error : std::runtime_error {
  enum class Kind { usage, unavailable, busy, lost, denied, io, internal };

  Error(Kind error_kind, const std::string& cause, std::string next_step = {})
      : std::runtime_error(cause), kind(error_kind), remedy(std::move(next_step)) {}

  Kind kind;
  std::string remedy;
};

inline Error usage_error(const std::string& cause, std::string remedy = {}) {
  return {Error::Kind::usage, cause, std::move(remedy)};
}

/// The store gave no usable answer. The request may have taken effect, or still may, and trying
/// again may help. The text says what was seen, such as "db1:6379: Connection refused".
struct NoAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace dlock
