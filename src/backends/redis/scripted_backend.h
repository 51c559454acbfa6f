#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "backends/redis/listener.h"
#include "backends/redis/session.h"
#include "core/backend.h"

namespace dlock::redis {

/// What the Redis and Redlock backends have in common: everything but how a claim is granted.
/// Each call runs the script on the servers and goes by their majority.
class ScriptedBackend : public Backend {
 public:
  bool reenter(const Name& name, const Entry& outer, const Claim& claim,
               Deadline deadline) override;
  View look(const Name& name, Deadline deadline) override;
  std::optional<Name> await_change(Deadline deadline) override;
  Standing renew(Deadline deadline) override;
  [[nodiscard]] std::optional<Lease> lease() const override { return session_.lease(); }
  Standing leave(Deadline deadline) override;
  bool detach(const Name& name, Deadline deadline) override;

  LockState read(const Name& name, Deadline deadline) override;
  ListPage list(std::string_view prefix, std::string_view cursor, Deadline deadline) override;
  bool update(const Name& name, const Entry& entry, const Claim& claim, Deadline deadline) override;
  bool extend(const Name& name, const Entry& entry, Deadline deadline) override;
  bool remove(const Name& name, const Entry& entry, Deadline deadline) override;

  std::optional<std::string> read_record(const Name& name, std::string_view key,
                                         Deadline deadline) override;
  bool write_record(const Name& name, std::string_view key, std::string_view text, Millis keep,
                    Deadline deadline) override;

 protected:
  ScriptedBackend(Settings settings, std::size_t servers);

  virtual Servers& servers() = 0;

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Session& session() { return session_; }
  [[nodiscard]] Listener& listener() { return listener_; }
  [[nodiscard]] LockKeys keys(const Name& name) const { return {settings_.prefix, name}; }

  /// An operation on the session's claim, until the vote on it is settled.
  Answers ask_about(const OwnClaim& own, const Command& words, Deadline deadline);

  /// The view in the answers to an operation that returns one. Brings `own` up to date.
  View take_view(OwnClaim& own, const Answers& answers) const;

  /// Takes a claim that no majority wanted out of the session, and off the servers that may have
  /// it: those for which `may_have` is true.
  void withdraw(const OwnClaim& own, const std::function<bool(std::size_t)>& may_have,
                Deadline deadline);

  [[nodiscard]] Request withdrawal(const OwnClaim& own) const;

  /// For a request in the course of a wait, whose own deadline may never come.
  static Deadline for_request(Deadline wait);

 private:
  bool agree_on(OwnClaim& own, const Command& words, Deadline deadline);
  Answers ask_about_all(const std::vector<OwnClaim*>& claims, const char* operation, Round round,
                        Deadline deadline);
  Answers ask_to_change(const Name& name, const Command& words, Deadline deadline);
  std::vector<LockState> read_all(const std::vector<Name>& names, Deadline deadline);

  /// Sets `changed` on a claim that it hears of. False if it cannot listen.
  bool listen_for_changes(Deadline deadline);

  Settings settings_;
  Session session_;
  Listener listener_;
  Millis deafness_{};
  Instant deaf_until_{};
  std::set<Name> detached_;
  std::set<Name> listed_;  // On the pages so far. Each server has them in another order.
  std::int64_t records_written_ = 0;
  bool was_recovering_ = false;
};

}  // namespace dlock::redis
