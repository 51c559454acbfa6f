#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "backends/redis/servers.h"
#include "core/backend.h"

namespace dlock::redis {

/// One of this process's claims, as the servers last showed it.
struct OwnClaim {
  enum class State { unanswered, waiting, granted };

  /// What one server said when it last had the granted claim. Blank if it is not known to have it.
  struct Copy {
    std::string gate;
    std::string run;
  };

  Name name;
  Claim claim;
  std::string encoded;  // Goes with every request, in case the claim must be put back.
  std::vector<Copy> copies;
  Token ticket;
  std::int64_t version = 1;
  std::int64_t try_number = 0;  // The servers ignore what comes late from an earlier try.
  State state = State::unanswered;
  Instant seen_granted{};  // Or earlier. It counts as a heartbeat, so a hand-off waits for none.
  bool lost = false;
  bool changed = false;       // The servers have a later version.
  bool release_sent = false;  // So its absence no longer means that it was lost.

  [[nodiscard]] bool is_granted() const { return state == State::granted; }

  void note_version(const Claim& latest, std::int64_t its_version);

  /// Takes note of the answers to a request about it that a majority agreed to.
  void note_copies(const Answers& answers, std::size_t request = 0);
};

/// This process's claims and their lease. It does no I/O.
class Session {
 public:
  /// `settings` must outlive it.
  Session(const Settings& settings, std::size_t servers) : settings_(settings), servers_(servers) {}

  [[nodiscard]] std::list<OwnClaim>& claims() { return claims_; }
  [[nodiscard]] OwnClaim* find(const Name& name);

  /// The claim on `name`, which is added if there is none.
  OwnClaim& enrol(const Name& name, const Claim& claim);

  /// From here on, nothing that was sent about `own` before can change it on a server.
  void begin_try(OwnClaim& own) { own.try_number = ++tries_; }

  void forget(const Name& name);
  void clear();

  /// The servers have taken a new claim, in a request that was sent at `sent`.
  void admitted(Instant sent);

  /// The servers have answered a renewal, and with `extended`, still had a claim to extend.
  void renewed(Instant sent, bool extended);

  [[nodiscard]] std::optional<Lease> lease() const;
  [[nodiscard]] Standing standing() const;

  /// Whether a claim is lost, or may have expired.
  [[nodiscard]] bool has_ended() const;

  /// An operation of lua/session.lua on that claim, for that server.
  [[nodiscard]] Request request(const OwnClaim& own, std::size_t server,
                                const Command& words) const;

 private:
  [[nodiscard]] bool has_lapsed() const;
  [[nodiscard]] const char* restore_rule(const OwnClaim& own, std::size_t server) const;

  const Settings& settings_;
  std::size_t servers_;
  std::list<OwnClaim> claims_;
  std::int64_t tries_ = 0;
  std::optional<Instant> lease_from_;
  Instant last_renewal_{};
};

}  // namespace dlock::redis
