#include "backends/etcd/backend.h"

#include "backends/etcd/client.h"
#include "backends/etcd/inspect.h"
#include "backends/etcd/layout.h"
#include "backends/etcd/places.h"
#include "backends/etcd/session.h"
#include "backends/etcd/survey.h"

namespace dlock::etcd {
namespace {

class EtcdBackend final : public Backend {
 public:
  explicit EtcdBackend(const BackendConfig& config)
      : ttl_(config.ttl),
        layout_(config.url.path_prefix()),
        client_(config),
        session_(client_, layout_, ttl_) {}

  View join(const Name& name, const Claim& claim, Deadline deadline) override {
    return session_.join(name, claim, deadline);
  }

  bool reenter(const Name& name, const Entry& outer, const Claim& claim,
               Deadline deadline) override {
    return session_.reenter(name, outer, claim, deadline);
  }

  View look(const Name& name, Deadline deadline) override { return session_.look(name, deadline); }

  std::optional<View> await_turn(const Name& name, const Blockers& blockers,
                                 Deadline deadline) override {
    return session_.await_turn(name, blockers, deadline);
  }

  std::optional<Name> await_change(Deadline deadline) override {
    return session_.await_change(deadline);
  }

  Standing renew(Deadline deadline) override { return session_.renew(deadline); }

  [[nodiscard]] std::optional<Lease> lease() const override { return session_.lease(); }

  Standing leave(Deadline deadline) override { return session_.leave(deadline); }

  bool detach(const Name& name, Deadline deadline) override {
    return session_.detach(name, deadline);
  }

  LockState read(const Name& name, Deadline deadline) override {
    return read_lock(client_, layout_, name, deadline);
  }

  ListPage list(std::string_view prefix, std::string_view cursor, Deadline deadline) override {
    return list_locks(client_, layout_, prefix, cursor, deadline);
  }

  bool update(const Name&, const Entry& entry, const Claim& claim, Deadline deadline) override {
    const auto value = claim.encode();
    const auto outcome = client_.commit({.when = {is_unchanged(entry.key, entry.version)},
                                         .then = {put_keeping_lease(entry.key, value)},
                                         .otherwise = {get({entry.key})}},
                                        deadline);
    const bool has_our_value = !outcome.keys.empty() && outcome.keys.front().value == value;
    return outcome.succeeded || (outcome.duplicated && has_our_value);
  }

  bool extend(const Name& name, const Entry& entry, Deadline deadline) override {
    const auto seat = seat_of(name, entry);
    return seat.find(keep_alive(client_, {&seat, 1}, {}, deadline).read.keys).has_value();
  }

  bool remove(const Name& name, const Entry& entry, Deadline deadline) override {
    const auto seat = seat_of(name, entry);
    const auto outcome = client_.commit({.then = {vacate(seat)}}, deadline);
    return outcome.duplicated || seat.find(outcome.keys) ||
           find_key(outcome.keys, seat.shared_key()) != nullptr;
  }

  std::optional<std::string> read_record(const Name& name, std::string_view key,
                                         Deadline deadline) override {
    const auto found = client_.read({get({layout_.record(name, key)})}, deadline).keys;
    return found.empty() ? std::nullopt : std::optional(found.front().value);
  }

  bool write_record(const Name& name, std::string_view key, std::string_view text, Millis keep,
                    Deadline deadline) override {
    const auto lease = client_.grant(keep, deadline).lease;
    return session_.write_while_held(
        name,
        {put(layout_.record(name, key), text, lease), put(layout_.last_record(name), text, lease)},
        deadline);
  }

  Inspection inspect(Deadline deadline) override {
    return inspect_cluster(client_, ttl_, deadline);
  }

 private:
  [[nodiscard]] Seat seat_of(const Name& name, const Entry& entry) const {
    return Seat::of(layout_.lock(name), entry.key, entry.ticket.value);
  }

  Millis ttl_;
  Layout layout_;
  Client client_;
  Session session_;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  return std::make_unique<EtcdBackend>(config);
}

}  // namespace dlock::etcd
