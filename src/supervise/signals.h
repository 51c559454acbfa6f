#pragma once

#include <array>
#include <csignal>
#include <optional>

#include "core/deadline.h"
#include "posix/fd.h"

namespace dlock {

/// TERM, INT, HUP or QUIT: someone wants the job to end.
bool asks_to_end(int signal);

/// The value that comes with a signal from a guard.
inline constexpr int guards_mark = 0x646c636b;

/// Turns the signals that dlock passes on, and CHLD, into input, and remembers the caller's
/// signal state for the job. As an Interrupt it fires on the first that would have ended a process.
class Signals final : public Interrupt {
 public:
  struct Received {
    int number;
    bool from_kernel;  // From the keyboard or a hang-up, rather than from kill().
    bool from_guard;   // From the guard of an outer run, which signals the job too.
  };

  Signals();

  [[nodiscard]] int descriptor() const { return input_.get(); }

  /// Does not block. In a forked child, it gives the child's signals.
  [[nodiscard]] std::optional<Received> next() const;

  /// Whether it is one that dlock passes on, and the caller neither ignores nor blocks it.
  [[nodiscard]] bool is_heeded(int signal) const;

  /// Gives this process the caller's state again, just before exec. Safe after vfork.
  void restore() const noexcept;

  /// The signal that fired the interrupt.
  [[nodiscard]] std::optional<int> ended_by() const { return ended_by_; }

  [[nodiscard]] std::span<const int> descriptors() const override { return descriptors_; }
  void attend() override;
  [[nodiscard]] bool fired() const override { return ended_by_.has_value(); }

 private:
  sigset_t callers_mask_{};
  bool caller_ignores_children_;
  posix::Fd input_;
  std::array<int, 1> descriptors_{};
  std::optional<int> ended_by_;
};

}  // namespace dlock
