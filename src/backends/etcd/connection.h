#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "backends/etcd/frames.h"
#include "backends/etcd/requests.h"
#include "backends/etcd/verdict.h"
#include "net/stream.h"

struct nghttp2_session;

namespace dlock::etcd {

/// One gRPC call. It may outlive its connection, and has then ended as `unavailable`.
class Call {
 public:
  FrameReader replies;
  std::optional<Status> status;  // Once it has ended.

 private:
  friend class Connection;

  std::int32_t stream_id_ = 0;
  std::string unsent_;
  bool sends_more_ = false;
  std::optional<Status::Code> announced_code_;
  std::string announced_message_;
};

/// gRPC over HTTP/2 to one member. It never blocks: wait on stream(), and call advance().
class Connection {
 public:
  Connection(const Endpoint& member, const std::shared_ptr<net::TlsContext>& tls);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] net::Stream& stream() { return stream_; }

  /// Starts a call of one request. `token` is the login's, or empty.
  std::shared_ptr<Call> call(const Request& request, std::string_view token);

  /// Starts a call that takes its requests from send().
  std::shared_ptr<Call> open(std::string_view method, std::string_view token);

  /// For an open call of this connection.
  void send(Call& call, std::string_view message);

  /// For a call of this connection. Does nothing if it has ended.
  void cancel(const Call& call);

  /// Sends requests and takes in replies. Throws NoAnswer when the connection is of no more use.
  void advance();

  /// Readies the connection for a wait with no request pending. HTTP/2's acknowledgements
  /// otherwise travel with the next request, which spares both sides a wake-up.
  void settle();

 private:
  struct Callbacks;

  void queue_output();
  [[noreturn]] void fail(std::string_view reason) const;

  net::Stream stream_;
  std::string_view scheme_;
  std::map<std::int32_t, std::shared_ptr<Call>> calls_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
  std::size_t gathered_ = 0;  // Bytes received since the last request or settle().
};

}  // namespace dlock::etcd
