#include "posix/random.h"

#include <fmt/core.h>
#include <sys/random.h>

#include "posix/failure.h"

namespace dlock::posix {

std::uint64_t random_number() {
  std::uint64_t number = 0;
  checked(::getrandom(&number, sizeof number, 0), "get random bytes");
  return number;
}

std::string random_hex(std::size_t digits) {
  std::string hex;
  while (hex.size() < digits) {
    hex += fmt::format("{:016x}", random_number());
  }
  hex.resize(digits);
  return hex;
}

}  // namespace dlock::posix
