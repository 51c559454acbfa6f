#pragma once

#include <exception>
#include <memory>
#include <string>

#include "core/backend.h"
#include "core/error.h"

namespace dlock {

using EntryFilter = std::function<bool(const Entry&)>;

/// A wait was ended by its Interrupt, which knows why.
struct Interrupted : std::exception {};

/// A backend, and the patience to ask it again when it gives no answer.
class Store {
 public:
  Store(std::unique_ptr<Backend> backend, BackendConfig config, Millis patience);

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const Url& url() const { return config_.url; }
  [[nodiscard]] Millis ttl() const { return config_.ttl; }
  [[nodiscard]] Millis patience() const { return patience_; }
  void trace(std::string_view step) const { config_.trace(step); }

  /// When to stop asking, if the asking starts now. A tenth of the patience is kept for
  /// withdrawing.
  [[nodiscard]] Deadline deadline(Interrupt* interrupt = nullptr) const;

  /// Repeats `call(backend, attempt)` until it is answered. At `give_up` it throws an
  /// `unavailable` Error, or Interrupted.
  template <typename Call>
  auto ask(Deadline give_up, Call call) const {
    for (Attempts attempts(*this, give_up);;) {
      try {
        return call(*backend_, attempts.next());
      } catch (const NoAnswer& silence) {
        attempts.pause_or_throw(silence);
      }
    }
  }

  template <typename Call>
  auto ask(Call call) const {
    return ask(deadline(), call);
  }

  /// For a call that makes many requests: each attempt may take all of the time that is left.
  template <typename Call>
  auto ask_at_length(Call call) const {
    const auto give_up = deadline();
    return ask(give_up, [&](Backend& backend, Deadline) { return call(backend, give_up); });
  }

  [[nodiscard]] LockState read(const Name& name) const;

  /// `tell` hears when holders() begins to wait.
  void on_recovery(std::function<void()> tell) { tell_of_recovery_ = std::move(tell); }

  /// Those that are `wanted`. While there is none, it waits for a store that is recovering.
  [[nodiscard]] Queue holders(const Name& name, const EntryFilter& wanted,
                              Interrupt* interrupt = nullptr) const;

  Standing leave(Deadline give_up) const;

  /// Leaves claims that no job has run under. What stays behind expires by itself.
  void withdraw() const noexcept;

  /// The same in what is left of the patience, when the store has just failed.
  void withdraw_in_haste() const noexcept;

  /// The store cannot be used after this.
  void close() { backend_.reset(); }

 private:
  void try_to_leave(Millis limit) const noexcept;

  /// Each attempt gets longer than the one before: a lost reply costs little, and a slow link
  /// still gets through.
  class Attempts {
   public:
    Attempts(const Store& store, Deadline give_up);
    Deadline next();
    void pause_or_throw(const NoAnswer& silence);

   private:
    const Store& store_;
    Deadline give_up_;
    Deadline current_;
    Millis length_;
    Millis pause_ = 5ms;
    std::string cause_;
  };

  std::unique_ptr<Backend> backend_;
  BackendConfig config_;
  Millis patience_;
  std::function<void()> tell_of_recovery_ = [] {};
};

}  // namespace dlock
