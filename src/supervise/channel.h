#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/lease.h"
#include "posix/fd.h"

// What dlock and its guard say to each other. They are one program, so the structs go as they are.
namespace dlock {

/// Why a job is being stopped.
enum class Stop { none, ordered, evicted, deadline, max_time };

/// From dlock to the guard.
struct Order {
  enum class Kind {
    start,    // Its text is the job's variables, each ended by a NUL. One without "=" is unset.
    extend,   // The lease has been renewed.
    forward,  // Pass `signal` on.
    stop,     // TERM now, and KILL after `grace`.
    let_go,   // What is left of the job is no longer ours.
    dismiss,  // The locks have been dealt with.
  };

  Kind kind;
  StopTimes times;
  Millis grace{};  // With `start`: for when dlock dies.
  Stop why = Stop::none;
  int signal = 0;
  bool group_has_it = false;  // Its sender has reached the job's process group already.
};

/// From the guard to dlock, whenever it changes.
struct Report {
  int exec_error = 0;
  bool failed = false;  // The guard could not start the job, and the text says why.
  bool command_ended = false;
  int wait_status = 0;
  bool all_gone = false;
  Stop stop = Stop::none;

  bool operator==(const Report&) const = default;
};

/// One end of the socket between them.
class Channel {
 public:
  explicit Channel(posix::Fd socket) : socket_(std::move(socket)) {}

  /// Negative once the other end has closed and all that it sent has been read.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool closed() const { return !socket_; }

  /// The receiver keeps `descriptors` open until it exits. False if nothing was sent.
  template <typename Message>
  bool send(const Message& message, std::string_view text = {},
            std::span<const int> descriptors = {}) const {
    static_assert(std::is_trivially_copyable_v<Message>);
    return send_bytes(std::as_bytes(std::span(&message, 1)), text, descriptors);
  }

  /// Does not block.
  template <typename Message>
  std::optional<Message> receive(std::string& text) {
    Message message{};
    const bool got = receive_bytes(std::as_writable_bytes(std::span(&message, 1)), text);
    return got ? std::optional(message) : std::nullopt;
  }

 private:
  [[nodiscard]] bool send_bytes(std::span<const std::byte> head, std::string_view text,
                                std::span<const int> descriptors) const;
  bool receive_bytes(std::span<std::byte> head, std::string& text);

  posix::Fd socket_;
};

}  // namespace dlock
