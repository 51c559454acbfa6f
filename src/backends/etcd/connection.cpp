#include "backends/etcd/connection.h"

#include <fmt/core.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>
#include <vector>

#include "core/text.h"

namespace dlock::etcd {
namespace {

constexpr std::size_t max_status_message_bytes = 200;

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv header(std::string_view name, std::string_view value) {
  // nghttp2 copies both, and writes to neither.
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

/// For calls that can only run out of memory.
void must(ssize_t result) {
  if (result < 0) {
    throw std::bad_alloc();
  }
}

}  // namespace

/// What nghttp2 calls while it reads and writes frames.
struct Connection::Callbacks {
  static nghttp2_session* new_session(Connection& connection) {
    nghttp2_session_callbacks* table = nullptr;
    must(nghttp2_session_callbacks_new(&table));
    const std::unique_ptr<nghttp2_session_callbacks, void (*)(nghttp2_session_callbacks*)> owner(
        table, nghttp2_session_callbacks_del);
    nghttp2_session_callbacks_set_on_header_callback(table, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, on_close);
    nghttp2_session* session = nullptr;
    must(nghttp2_session_client_new(&session, table, &connection));
    return session;
  }

  static Call* find(void* connection, std::int32_t stream_id) {
    const auto& calls = static_cast<Connection*>(connection)->calls_;
    const auto found = calls.find(stream_id);
    return found == calls.end() ? nullptr : found->second.get();
  }

  static ssize_t supply(nghttp2_session*, std::int32_t stream_id, std::uint8_t* buffer,
                        std::size_t room, std::uint32_t* flags, nghttp2_data_source*,
                        void* connection) {
    Call* call = find(connection, stream_id);
    if (call == nullptr || call->unsent_.empty()) {
      return NGHTTP2_ERR_DEFERRED;
    }
    const auto size = call->unsent_.copy(reinterpret_cast<char*>(buffer), room);
    if (call->unsent_.erase(0, size).empty() && !call->sends_more_) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
    }
    return static_cast<ssize_t>(size);
  }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_bytes,
                       std::size_t name_size, const std::uint8_t* value_bytes,
                       std::size_t value_size, std::uint8_t, void* connection) {
    Call* call = find(connection, frame->hd.stream_id);
    if (call == nullptr) {
      return 0;
    }
    const auto name = text_of(name_bytes, name_size);
    const auto value = text_of(value_bytes, value_size);
    if (const auto code = parse_integer<int>(value); code && name == "grpc-status") {
      call->announced_code_ = Status::Code{*code};
    } else if (name == "grpc-message") {
      call->announced_message_ =
          percent_decode(value).value_or(std::string(value)).substr(0, max_status_message_bytes);
    }
    return 0;
  }

  static int on_data(nghttp2_session*, std::uint8_t, std::int32_t stream_id,
                     const std::uint8_t* bytes, std::size_t size, void* connection) {
    if (Call* call = find(connection, stream_id)) {
      call->replies.append(text_of(bytes, size));
    }
    return 0;
  }

  // A call ends with its trailers, even where our half of the stream is still open.
  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* connection) {
    const bool ends =
        frame->hd.type == NGHTTP2_HEADERS && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    return ends ? on_close(session, frame->hd.stream_id, NGHTTP2_NO_ERROR, connection) : 0;
  }

  static int on_close(nghttp2_session*, std::int32_t stream_id, std::uint32_t, void* connection) {
    if (auto ended = static_cast<Connection*>(connection)->calls_.extract(stream_id)) {
      Call& call = *ended.mapped();
      call.status = call.announced_code_
                        ? Status{*call.announced_code_, std::move(call.announced_message_)}
                        : Status{Status::Code::unavailable, "the reply has no gRPC status"};
    }
    return 0;
  }
};

Connection::Connection(const Endpoint& member, const std::shared_ptr<net::TlsContext>& tls)
    : stream_(member, tls),
      scheme_(tls ? "https" : "http"),
      session_(Callbacks::new_session(*this), nghttp2_session_del) {
  // With windows this wide no reply waits for us; advance() bounds what is gathered.
  const std::array<nghttp2_settings_entry, 2> settings{{
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, NGHTTP2_MAX_WINDOW_SIZE},
  }};
  must(nghttp2_submit_settings(session_.get(), 0, settings.data(), settings.size()));
  must(nghttp2_session_set_local_window_size(session_.get(), 0, 0, NGHTTP2_MAX_WINDOW_SIZE));
}

Connection::~Connection() {
  for (const auto& open : calls_) {
    open.second->status = Status{Status::Code::unavailable};
  }
}

std::shared_ptr<Call> Connection::call(const Request& request, std::string_view token) {
  auto call = open(request.method, token);
  call->sends_more_ = false;
  call->unsent_ = frame(request.body);
  return call;
}

std::shared_ptr<Call> Connection::open(std::string_view method, std::string_view token) {
  std::vector headers{
      header(":method", "POST"),
      header(":scheme", scheme_),
      header(":authority", stream_.peer()),
      header(":path", method),
      header("content-type", "application/grpc"),
      header("te", "trailers"),
      // A member that has lost its leader then says so, instead of staying silent.
      header("hasleader", "true"),
  };
  if (!token.empty()) {
    headers.push_back(header("token", token));
  }
  const nghttp2_data_provider body{.read_callback = Callbacks::supply};
  auto call = std::make_shared<Call>();
  call->sends_more_ = true;
  call->stream_id_ = nghttp2_submit_request(session_.get(), nullptr, headers.data(), headers.size(),
                                            &body, nullptr);
  if (call->stream_id_ < 0) {
    call->status = Status{Status::Code::unavailable, nghttp2_strerror(call->stream_id_)};
  } else {
    calls_.emplace(call->stream_id_, call);
  }
  gathered_ = 0;
  return call;
}

void Connection::send(Call& call, std::string_view message) {
  call.unsent_ += frame(message);
  nghttp2_session_resume_data(session_.get(), call.stream_id_);
}

void Connection::cancel(const Call& call) {
  if (calls_.erase(call.stream_id_) != 0) {
    must(nghttp2_submit_rst_stream(session_.get(), 0, call.stream_id_, NGHTTP2_CANCEL));
  }
}

void Connection::advance() {
  const auto queue_requests = [this] {
    if (std::ranges::any_of(calls_, [](auto& open) { return !open.second->unsent_.empty(); })) {
      queue_output();
    }
  };
  queue_requests();
  const auto bytes = stream_.advance();
  if (bytes.empty()) {
    return;
  }
  gathered_ += bytes.size();
  if (gathered_ > net::max_reply_bytes) {
    fail("the reply is too long");
  }
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (nghttp2_session_mem_recv(session_.get(), data, bytes.size()) < 0 ||
      nghttp2_session_check_request_allowed(session_.get()) == 0) {
    fail("the server is shutting down, or does not speak gRPC");
  }
  // The server may just have made room for them.
  queue_requests();
}

void Connection::settle() {
  // A server that does not read gets no more, and nghttp2 limits what it keeps for one.
  if (stream_.flushed()) {
    queue_output();
  }
  gathered_ = 0;
}

void Connection::queue_output() {
  const std::uint8_t* bytes = nullptr;
  while (const auto size = nghttp2_session_mem_send(session_.get(), &bytes)) {
    must(size);
    stream_.send(text_of(bytes, static_cast<std::size_t>(size)));
  }
}

void Connection::fail(std::string_view reason) const {
  throw NoAnswer(fmt::format("{}: {}", stream_.peer(), reason));
}

}  // namespace dlock::etcd
