#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace dlock::posix {

std::uint64_t random_number();

/// Lower case.
std::string random_hex(std::size_t digits);

}  // namespace dlock::posix
