#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace dlock::etcd {

/// `message` as gRPC puts it on a stream: a flag for compression, a length and the bytes.
std::string frame(std::string_view message);

/// Cuts the bytes of a gRPC stream into messages.
class FrameReader {
 public:
  void append(std::string_view bytes);

  /// Empty until a whole message is there. Throws NoAnswer on one that is compressed or too long.
  std::optional<std::string> next();

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

}  // namespace dlock::etcd
