#include "backends/etcd/frames.h"

#include <utility>

#include "core/error.h"
#include "net/stream.h"

namespace dlock::etcd {
namespace {

constexpr std::size_t header_bytes = 5;

}  // namespace

std::string frame(std::string_view message) {
  std::string framed(1, '\0');
  for (const int shift : {24, 16, 8, 0}) {
    framed += static_cast<char>(message.size() >> shift);
  }
  return framed.append(message);
}

void FrameReader::append(std::string_view bytes) {
  bytes_.erase(0, std::exchange(taken_, 0)).append(bytes);
}

std::optional<std::string> FrameReader::next() {
  const auto rest = std::string_view(bytes_).substr(taken_);
  if (rest.size() < header_bytes) {
    return std::nullopt;
  }
  std::size_t size = 0;
  for (const char byte : rest.substr(1, header_bytes - 1)) {
    size = size << 8 | static_cast<unsigned char>(byte);
  }
  if (rest.front() != '\0' || size > net::max_reply_bytes) {
    throw NoAnswer("the reply is compressed or too long");
  }
  if (rest.size() < header_bytes + size) {
    return std::nullopt;
  }
  taken_ += header_bytes + size;
  return std::string(rest.substr(header_bytes, size));
}

}  // namespace dlock::etcd
