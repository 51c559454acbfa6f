#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/resp.h"
#include "core/name.h"
#include "core/queue.h"

namespace dlock::redis {

/// The keys of one lock. All start with the prefix and share a Cluster slot.
class LockKeys {
 public:
  LockKeys(const std::string& prefix, const Name& name)
      : plain_(prefix + name.encoded()), stem_(prefix + "{" + plain_ + "}:") {}

  /// The key that other clients lock too.
  [[nodiscard]] const std::string& plain() const { return plain_; }
  [[nodiscard]] std::string helper(std::string_view suffix) const {
    return stem_ + std::string(suffix);
  }

  /// The list that the script pushes to when this claim should look again.
  [[nodiscard]] std::string wake_list(const ClaimId& id) const {
    return helper("wake:" + id.text());
  }

 private:
  std::string plain_;
  std::string stem_;
};

/// For SCAN: the plain keys of names that start with `name_prefix`, and no helper keys.
std::string plain_key_pattern(std::string_view prefix, std::string_view name_prefix);

/// An operation of the script in lua/, or without `keys`, a plain command.
struct Request {
  std::optional<LockKeys> keys;
  Command words;            // The name and the arguments.
  bool replicated = false;  // Its answer counts only once the replicas have confirmed it.
  bool lasting = false;     // Its answer does not count while Sentinel is replacing the master.
  bool may_fail = false;    // An error is an answer too.
  bool asking = false;      // It follows a Cluster's ASK.
};

/// What the script needs to know of the connection that it comes by. See lua/restart.lua.
struct Caller {
  Millis restart_guard{};
  Millis connection_age{};
  std::string connection_id;
  bool past_guard = false;  // This connection has seen the server outlast the guard.
};

/// Runs the operation if the server has the script, and fails with NOSCRIPT if not.
Command call_cached_script(const Request& request, const Caller& caller);

/// Brings the script along.
Command call_with_script(const Request& request, const Caller& caller);

struct Answer {
  Reply result;
  std::string gate;                  // The value of the plain key, if it is dlock's.
  std::optional<Millis> closed_for;  // What is left of the restart guard, if the script looked.
  std::string run;                   // With `closed_for`. Differs after a restart.

  /// From the script's reply. Throws NoAnswer if it is not one.
  static Answer parse(Reply reply);

  [[nodiscard]] bool agrees() const { return !result.is_nil(); }
  [[nodiscard]] bool closed() const { return closed_for > 0ms; }
};

/// These read what the script returned, and throw NoAnswer if it is something else.
Token parse_ticket(const Reply& reply);
Queue parse_entries(const Reply& reply);

/// Whether this is another client's value in the plain key. Its release wakes no one.
bool is_foreign(const Entry& entry);

}  // namespace dlock::redis
