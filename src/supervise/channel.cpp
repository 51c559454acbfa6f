#include "supervise/channel.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "lock/acquire.h"

namespace dlock {
namespace {

struct alignas(cmsghdr) Control {
  std::array<char, CMSG_SPACE(Request::max_names * sizeof(int))> bytes{};
};

}  // namespace

bool Channel::send_bytes(std::span<const std::byte> head, std::string_view text,
                         std::span<const int> descriptors) const {
  std::array parts{iovec{const_cast<std::byte*>(head.data()), head.size()},
                   iovec{const_cast<char*>(text.data()), text.size()}};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  Control control;
  if (!descriptors.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket_.get(), &message, MSG_NOSIGNAL)) >= 0;
}

bool Channel::receive_bytes(std::span<std::byte> head, std::string& text) {
  const auto peek = [&] {
    return ::recv(socket_.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
  };
  auto size = peek();
  if (size < 0 && errno == ECONNRESET) {
    // The other end left messages unread. Its own last ones come after this error.
    size = peek();
  }
  if (size <= 0) {
    if (size == 0) {
      socket_.close();
    }
    return false;
  }
  text.resize(static_cast<std::size_t>(size) - head.size());
  std::array parts{iovec{head.data(), head.size()}, iovec{text.data(), text.size()}};
  Control control;
  msghdr message{.msg_iov = parts.data(),
                 .msg_iovlen = parts.size(),
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  return ::recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) > 0;
}

}  // namespace dlock
