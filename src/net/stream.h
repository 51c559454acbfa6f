#pragma once

#include <poll.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/deadline.h"
#include "net/dialer.h"
#include "net/tls.h"
#include "posix/fd.h"

namespace dlock::net {

/// The most that a protocol may gather for one reply before it gives up on the server.
inline constexpr std::size_t max_reply_bytes = std::size_t{16} << 20;

/// A connection, with or without TLS, that never blocks: looking up, connecting, the handshake,
/// writing and reading all happen in advance(). So any number can make progress side by side.
class Stream {
 public:
  /// `tls` may be null.
  Stream(const Endpoint& peer, std::shared_ptr<TlsContext> tls);
  explicit Stream(const std::string& unix_socket);

  /// For messages: db1:6379
  [[nodiscard]] const std::string& peer() const { return dialer_.peer(); }

  /// True once connected and past any handshake. Until then nothing queued has been sent.
  [[nodiscard]] bool connected() const;

  /// Queues bytes for advance().
  void send(std::string_view bytes) { outgoing_.append(bytes); }

  /// True when the kernel has all that was queued.
  [[nodiscard]] bool flushed() const { return outgoing_.empty() && to_wire_.empty(); }

  /// Does what can be done now, and returns the bytes that arrived: 64 KiB or so at most, valid
  /// until the next call. Throws NoAnswer when the connection fails or is closed, and Error when
  /// a certificate is refused; the stream is then of no more use.
  std::string_view advance();

  /// Sleeps until advance() has work on one of `streams`. False at the deadline.
  static bool wait_any(std::span<Stream* const> streams, Deadline deadline);

  /// Sends what is queued and returns the next bytes to arrive, or none at the deadline.
  std::string_view receive(Deadline deadline);

 private:
  bool finish_connecting();
  void flush();
  void fill();

  Dialer dialer_;
  Endpoint endpoint_;
  std::shared_ptr<TlsContext> tls_context_;
  std::optional<TlsSession> tls_;
  posix::Fd socket_;
  std::string outgoing_;
  std::string to_wire_;
  std::string incoming_;
};

}  // namespace dlock::net
