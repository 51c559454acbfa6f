#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "backends/registry.h"
#include "lock/store.h"
#include "posix/clock.h"
#include "posix/random.h"

namespace dlock {

/// The store under test, from the command line.
inline std::string store_url;

inline Name fresh_name(const std::string& prefix = "conformance-") {
  return Name(prefix + posix::random_hex(12));
}

/// One process's worth of a backend: a session and the claim that it makes.
class Client {
 public:
  explicit Client(int limit = 1, Millis ttl = 30s)
      : store_(open_backend({Url::parse(store_url), ttl}), {Url::parse(store_url), ttl}, 20s) {
    claim.id = ClaimId::first(posix::random_hex(ClaimId::origin_digits));
    claim.mode = limit == 1                 ? Mode::exclusive
                 : limit == Claim::no_limit ? Mode::shared
                                            : Mode::semaphore;
    claim.limit = limit;
    claim.ttl = ttl;
    claim.user = "tester";
    claim.host = "here";
    claim.note = "a \"note\"\nwith ünicode";
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { store_.withdraw(); }

  [[nodiscard]] Backend& backend() const { return store_.backend(); }
  [[nodiscard]] const Store& store() const { return store_; }

  /// Calls a method of the backend, and repeats it while it gets no answer, as dlock does.
  template <typename Method, typename... Arguments>
  auto call(Method method, const Arguments&... arguments) const {
    return store_.ask([&](Backend& backend, Deadline attempt) {
      return (backend.*method)(arguments..., attempt);
    });
  }

  Queue join(const Name& name) const { return call(&Backend::join, name, claim).queue; }
  [[nodiscard]] Queue look(const Name& name) const { return call(&Backend::look, name).queue; }
  [[nodiscard]] Queue read(const Name& name) const { return store_.read(name).queue; }
  Standing leave() const { return call(&Backend::leave); }

  /// Sleeps on what blocks the last entry of `view` until that holds. Empty after `limit`.
  [[nodiscard]] std::optional<Queue> await_grant(const Name& name, Queue view, Millis limit) const {
    const Deadline deadline{posix::now() + limit};
    while (!view.empty() && count_holders(view) < view.size()) {
      auto newer = backend().await_turn(name, blockers_of(view, view.size() - 1), deadline);
      if (!newer) {
        return std::nullopt;
      }
      view = std::move(newer->queue);
    }
    return view;
  }

  Claim claim;

 private:
  Store store_;
};

inline bool granted(const Queue& view) {
  return !view.empty() && count_holders(view) == view.size();
}

}  // namespace dlock
