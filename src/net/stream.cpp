#include "net/stream.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "posix/failure.h"
#include "posix/wait.h"

namespace dlock::net {

Stream::Stream(const Endpoint& peer, std::shared_ptr<TlsContext> tls)
    : dialer_(peer), endpoint_(peer), tls_context_(std::move(tls)) {}

Stream::Stream(const std::string& unix_socket) : dialer_(unix_socket) {}

bool Stream::connected() const {
  return socket_ && (!tls_ || tls_->established());
}

std::string_view Stream::advance() {
  incoming_.clear();
  if (finish_connecting()) {
    flush();
    fill();
    if (tls_) {
      // What arrived may have moved the handshake on.
      flush();
    }
  }
  return incoming_;
}

bool Stream::wait_any(std::span<Stream* const> streams, Deadline deadline) {
  std::vector<pollfd> waits;
  Instant due = never;
  for (const Stream* stream : streams) {
    if (!stream->socket_) {
      due = std::min(due, stream->dialer_.add_waits(waits));
      continue;
    }
    const bool writing =
        !stream->to_wire_.empty() || (stream->connected() && !stream->outgoing_.empty());
    waits.push_back(
        {stream->socket_.get(), static_cast<short>(POLLIN | (writing ? POLLOUT : 0)), 0});
  }
  return posix::wait(waits, deadline.capped(due)) || !posix::passed(deadline);
}

std::string_view Stream::receive(Deadline deadline) {
  const std::array self{this};
  auto bytes = advance();
  while (bytes.empty() && !posix::passed(deadline) && wait_any(self, deadline)) {
    bytes = advance();
  }
  return bytes;
}

bool Stream::finish_connecting() {
  if (!socket_) {
    socket_ = dialer_.advance();
    if (socket_ && tls_context_) {
      tls_.emplace(*tls_context_, endpoint_);
    }
  }
  return static_cast<bool>(socket_);
}

void Stream::flush() {
  if (tls_) {
    tls_->encrypt(outgoing_, to_wire_);
  }
  auto& pending = tls_ ? to_wire_ : outgoing_;
  if (pending.empty()) {
    return;
  }
  const auto sent = ::send(socket_.get(), pending.data(), pending.size(), MSG_NOSIGNAL);
  if (sent >= 0) {
    pending.erase(0, static_cast<std::size_t>(sent));
  } else if (errno != EAGAIN && errno != EINTR) {
    // The reason, such as a TLS alert, may still be there to read; fill() then meets the end.
    pending.clear();
    ::shutdown(socket_.get(), SHUT_RDWR);
  }
}

void Stream::fill() {
  std::array<char, std::size_t{16} << 10> buffer;  // Left unset, so its pages stay untouched.
  const auto got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (got > 0) {
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(got));
    if (tls_) {
      tls_->decrypt(bytes, incoming_);
    } else {
      incoming_ = bytes;
    }
  } else if (got == 0) {
    throw NoAnswer(fmt::format("{}: the server closed the connection", peer()));
  } else if (errno != EAGAIN && errno != EINTR) {
    throw NoAnswer(fmt::format("{}: {}", peer(), posix::error_text(errno)));
  }
}

}  // namespace dlock::net
