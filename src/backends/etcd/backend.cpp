#include "backends/etcd/backend.h"

#include "backends/etcd/client.h"
#include "backends/etcd/inspect.h"
#include "backends/etcd/layout.h"
#include "backends/etcd/places.h"
#include "backends/etcd/session.h"
#include "backends/etcd/survey.h"

namespace dlock::etcd {
namespace {

class EtcdBackend final : public Session {
 public:
  explicit EtcdBackend(const BackendConfig& config) : Session(config) {}

  LockState read(const Name& name, Deadline deadline) override {
    return read_lock(client(), layout(), name, deadline);
  }

  ListPage list(std::string_view prefix, std::string_view cursor, Deadline deadline) override {
    return list_locks(client(), layout(), prefix, cursor, deadline);
  }

  bool update(const Name&, const Entry& entry, const Claim& claim, Deadline deadline) override {
    const auto value = claim.encode();
    const auto outcome = client().commit({.when = {is_unchanged(entry.key, entry.version)},
                                          .then = {put_keeping_lease(entry.key, value)},
                                          .otherwise = {get({entry.key})}},
                                         deadline);
    const bool has_our_value = !outcome.keys.empty() && outcome.keys.front().value == value;
    return outcome.succeeded || (outcome.duplicated && has_our_value);
  }

  bool extend(const Name& name, const Entry& entry, Deadline deadline) override {
    const auto seat = seat_of(name, entry);
    return seat.find(keep_alive(client(), {&seat, 1}, {}, deadline).read.keys).has_value();
  }

  bool remove(const Name& name, const Entry& entry, Deadline deadline) override {
    const auto seat = seat_of(name, entry);
    const auto outcome = client().commit({.then = {vacate(seat)}}, deadline);
    return outcome.duplicated || seat.find(outcome.keys) ||
           find_key(outcome.keys, seat.shared_key()) != nullptr;
  }

  std::optional<std::string> read_record(const Name& name, std::string_view key,
                                         Deadline deadline) override {
    const auto found = client().read({get({layout().record(name, key)})}, deadline).keys;
    return found.empty() ? std::nullopt : std::optional(found.front().value);
  }

  bool write_record(const Name& name, std::string_view key, std::string_view text, Millis keep,
                    Deadline deadline) override {
    const auto lease = client().grant(keep, deadline).lease;
    return write_while_held(name,
                            {put(layout().record(name, key), text, lease),
                             put(layout().last_record(name), text, lease)},
                            deadline);
  }

  Inspection inspect(Deadline deadline) override {
    return inspect_cluster(client(), asked_ttl(), deadline);
  }

 private:
  [[nodiscard]] Seat seat_of(const Name& name, const Entry& entry) const {
    return Seat::of(layout().lock(name), entry.key, entry.ticket.value);
  }
};

}  // namespace

std::unique_ptr<Backend> open_backend(const BackendConfig& config) {
  return std::make_unique<EtcdBackend>(config);
}

}  // namespace dlock::etcd
