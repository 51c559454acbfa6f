#include "backends/redis/session.h"

#include <algorithm>

#include "posix/clock.h"

namespace dlock::redis {
namespace {

// A holder must find out about a restart while the guard lasts, and soon about a deleted key.
constexpr Millis holder_heartbeat = 1s;

}  // namespace

void OwnClaim::note_version(const Claim& latest, std::int64_t its_version) {
  version = its_version;
  if (claim != latest) {
    claim = latest;
    encoded = claim.encode();
  }
}

void OwnClaim::note_copies(const Answers& answers, std::size_t request) {
  for (std::size_t server = 0; server < answers.size() && is_granted(); ++server) {
    if (answers[server]) {
      const Answer& answer = answers[server]->at(request);
      copies[server] = answer.agrees() ? Copy{answer.gate, answer.run} : Copy{};
    }
  }
}

OwnClaim* Session::find(const Name& name) {
  const auto found = std::ranges::find(claims_, name, &OwnClaim::name);
  return found == claims_.end() ? nullptr : &*found;
}

OwnClaim& Session::enrol(const Name& name, const Claim& claim) {
  if (auto* own = find(name)) {
    return *own;
  }
  OwnClaim& own = claims_.emplace_back(
      OwnClaim{name, claim, claim.encode(), std::vector<OwnClaim::Copy>(servers_)});
  begin_try(own);
  return own;
}

void Session::forget(const Name& name) {
  if (const auto found = std::ranges::find(claims_, name, &OwnClaim::name);
      found != claims_.end()) {
    claims_.erase(found);
  }
  if (claims_.empty()) {
    clear();
  }
}

void Session::clear() {
  claims_.clear();
  lease_from_.reset();
}

void Session::admitted(Instant sent) {
  // Each claim has its own expiry, and the lease is that of the earliest.
  if (!lease_from_) {
    renewed(sent, true);
  }
}

void Session::renewed(Instant sent, bool extended) {
  last_renewal_ = sent;
  if (extended) {
    lease_from_ = sent;
  }
}

std::optional<Lease> Session::lease() const {
  if (!lease_from_) {
    return std::nullopt;
  }
  Instant due = last_renewal_ + settings_.ttl / 4;
  for (const auto& own : claims_) {
    if (own.is_granted()) {
      due = std::min(due, std::max(last_renewal_, own.seen_granted) + holder_heartbeat);
    }
  }
  return Lease{*lease_from_, settings_.ttl, due};
}

Standing Session::standing() const {
  const auto lost = std::ranges::find_if(claims_, &OwnClaim::lost);
  return lost == claims_.end() ? Standing{} : Standing{false, lost->name};
}

bool Session::has_ended() const {
  return !standing().intact || has_lapsed();
}

Request Session::request(const OwnClaim& own, std::size_t server, const Command& words) const {
  const bool holds_alone = own.is_granted() && !own.lost && own.claim.mode == Mode::exclusive;
  Command all{words.front(),
              own.claim.id.text(),
              std::to_string(server),
              own.is_granted() ? own.copies[server].gate : "none",
              own.copies[server].run,
              restore_rule(own, server),
              std::to_string(own.ticket.value),
              std::to_string(settings_.ttl.count()),
              own.encoded,
              std::to_string(own.version),
              own.claim.mode == Mode::shared ? "1" : "0",
              holds_alone ? "1" : "0",
              std::to_string(own.try_number)};
  all.insert(all.end(), words.begin() + 1, words.end());
  return {LockKeys(settings_.prefix, own.name), std::move(all), true};
}

bool Session::has_lapsed() const {
  return lease_from_ && posix::now() >= *lease_from_ + settings_.ttl;
}

const char* Session::restore_rule(const OwnClaim& own, std::size_t server) const {
  if (!own.is_granted() || own.lost || has_lapsed()) {
    return "never";
  }
  if (!own.copies[server].gate.empty()) {
    return "after-restart";  // Even if it is being broken: its job takes time to stop.
  }
  // A majority has had the claim since this server was last seen without it, so giving it a copy
  // hides no loss. It keeps failures of one server after another from wearing the majority down.
  return own.claim.mark ? "never" : "where-free";
}

}  // namespace dlock::redis
