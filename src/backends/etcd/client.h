#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/etcd/members.h"
#include "backends/etcd/replies.h"
#include "core/backend.h"

namespace dlock::etcd {

struct Outcome : TxnReply {
  /// Another copy of the transaction may have taken effect, or still may.
  bool duplicated = false;
};

/// etcd's API for one user, on whichever member serves. It logs in, and again when the token has
/// expired. Calls throw NoAnswer and Error as a Backend's do.
class Client {
 public:
  /// Throws a usage Error for a URL that does not suit etcd.
  explicit Client(const BackendConfig& config);

  [[nodiscard]] Members& members() { return members_; }

  /// The same user on one member alone.
  [[nodiscard]] Client only(const Endpoint& member) const;

  /// In one round trip. Each reply's verdict is `done` or `no_such_lease`.
  std::vector<Reply> ask(std::span<const Request> requests, Deadline deadline);

  /// The body of the reply to one request.
  std::string ask(const Request& request, Deadline deadline);

  /// Empty if it would have put a key on a lease that has gone.
  std::optional<Outcome> try_commit(const Txn& txn, Deadline deadline);

  /// For a transaction whose leases, if any, were granted just now.
  Outcome commit(const Txn& txn, Deadline deadline);

  /// At one instant after the call began.
  TxnReply read(std::vector<Op> reads, Deadline deadline);

  /// A new lease of at least `ttl`. One whose reply is lost has no keys, and just runs out.
  LeaseReply grant(Millis ttl, Deadline deadline);

  /// Null without a connection.
  std::shared_ptr<Call> open_watch_stream();

 private:
  struct Login {
    std::string user;
    std::string password;
    std::optional<std::string> token;  // An empty one where the store has no users.
  };

  Client(Members members, std::optional<Login> login);

  static std::optional<Login> login_of(const Url& url);
  void log_in(Deadline deadline);
  [[nodiscard]] std::string_view token() const;

  Members members_;
  std::optional<Login> login_;
};

}  // namespace dlock::etcd
