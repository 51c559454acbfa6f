#include "backends/redis/scripted_backend.h"

#include <algorithm>
#include <utility>

#include "backends/redis/majority.h"
#include "core/error.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::redis {
namespace {

using State = OwnClaim::State;

// A process that exits resets its connections, and a server then drops what it has not yet read.
constexpr Millis linger_for_writes = 100ms;

// Only a server's answer shows that it lacks the script or the claim, which it is then given.
constexpr Millis linger_for_renewals = 100ms;

constexpr Millis longest_request_in_wait = 1s;
constexpr Millis holder_sleep = 30s;

/// A lock as the answers to a `read` show it.
struct Reading {
  Reading(const Answers& answers, std::size_t request)
      : queue(answers.size()), record(answers.size()) {
    for (const auto& batch : answers) {
      if (batch) {
        queue.add(parse_entries(batch->at(request).result.at(0)));
        record.add(batch->at(request).result.at(1));
        ++(batch->at(request).closed() ? closed : open);
      }
    }
  }

  [[nodiscard]] bool settled() const { return queue.settled() && record.settled(); }

  /// A holder gives every server its claim, so one that has not restarted knows of it.
  [[nodiscard]] bool recovering() const {
    return closed > 0 && (open == 0 || queue.all().size() > queue.certain().size());
  }

  MergedQueue queue;
  MergedRecord record;
  int closed = 0;
  int open = 0;
};

MergedRecord merge_records(const Answers& answers) {
  MergedRecord record(answers.size());
  for (const auto& batch : answers) {
    if (batch) {
      record.add(batch->front().result);
    }
  }
  return record;
}

/// For a claim that is alone, the script sends only the ticket.
Queue parse_view(const Reply& result, const OwnClaim& own, Millis ttl) {
  if (result.kind != Reply::Kind::integer) {
    return parse_entries(result);
  }
  return {{own.claim.id.text(), parse_ticket(result), own.version, own.claim, ttl}};
}

bool has_later_version(const Answers& answers, std::size_t request, const OwnClaim& own) {
  return std::ranges::any_of(answers, [&](const auto& batch) {
    return batch && batch->at(request).result.number > own.version;
  });
}

}  // namespace

ScriptedBackend::ScriptedBackend(Settings settings, std::size_t servers)
    : settings_(std::move(settings)), session_(settings_, servers), listener_(settings_) {}

bool ScriptedBackend::reenter(const Name& name, const Entry& outer, const Claim& claim,
                              Deadline deadline) {
  OwnClaim& own = session_.enrol(name, claim);
  own.ticket = outer.ticket;
  const Instant sent = posix::now();
  const auto answers = ask_about(own, {"reenter", outer.key}, deadline);
  if (!Tally::of(answers).outcome()) {
    const auto may_have = [&](auto server) {
      return !answers[server] || answers[server]->front().agrees();
    };
    withdraw(own, may_have, deadline);
    return false;
  }
  own.state = State::granted;
  own.note_copies(answers);
  session_.admitted(sent);
  return true;
}

View ScriptedBackend::look(const Name& name, Deadline deadline) {
  OwnClaim* own = session_.find(name);
  if (own == nullptr || own->lost) {
    return {};
  }
  return take_view(*own, ask_about(*own, {"look", std::to_string(own->claim.limit)}, deadline));
}

std::optional<Name> ScriptedBackend::await_change(Deadline deadline) {
  auto& claims = session_.claims();
  do {
    if (const auto own = std::ranges::find_if(claims, &OwnClaim::changed); own != claims.end()) {
      own->changed = false;
      return own->name;
    }
    if (posix::now() < deaf_until_) {
      posix::sleep_until(deadline.capped(deaf_until_));
    } else if (listen_for_changes(deadline)) {
      deafness_ = 0ms;
    } else {
      // Renewals find changes too. It fails for good where the names are in several Cluster slots.
      deafness_ = std::clamp<Millis>(deafness_ * 2, 250ms, holder_sleep);
      deaf_until_ = posix::now() + deafness_;
    }
  } while (!posix::passed(deadline));
  return std::nullopt;
}

Standing ScriptedBackend::renew(Deadline deadline) {
  std::vector<OwnClaim*> claims;
  for (auto& own : session_.claims()) {
    if (own.state != State::unanswered) {
      claims.push_back(&own);
    }
  }
  if (claims.empty()) {
    return {};
  }
  const Instant sent = posix::now();
  const auto answers = ask_about_all(claims, "renew", {.linger = linger_for_renewals}, deadline);
  bool extended = false;
  std::optional<Tally> in_doubt;
  for (std::size_t index = 0; index < claims.size(); ++index) {
    OwnClaim& own = *claims[index];
    const auto votes = Tally::of(answers, index);
    if (votes.carried()) {
      own.note_copies(answers, index);
      own.changed = own.changed || has_later_version(answers, index, own);
      extended = true;
    } else if (votes.defeated()) {
      own.lost = true;
    } else {
      in_doubt = votes;
    }
  }
  if (in_doubt && session_.standing().intact) {
    throw in_doubt->doubt();
  }
  session_.renewed(sent, extended && !in_doubt);
  return session_.standing();
}

Standing ScriptedBackend::leave(Deadline deadline) {
  std::vector<OwnClaim*> claims;
  std::vector<bool> expected;
  for (auto& own : session_.claims()) {
    claims.push_back(&own);
    expected.push_back(!std::exchange(own.release_sent, true) && own.state != State::unanswered);
  }
  if (!claims.empty() && servers().reached()) {
    const auto answers =
        ask_about_all(claims, "leave", {.patience = 1s, .linger = linger_for_writes}, deadline);
    for (std::size_t index = 0; index < claims.size(); ++index) {
      claims[index]->lost |= expected[index] && Tally::of(answers, index).defeated();
    }
  }
  auto standing = session_.standing();
  session_.clear();
  listener_.stop();
  return standing;
}

bool ScriptedBackend::detach(const Name& name, Deadline deadline) {
  OwnClaim* own = session_.find(name);
  if (own == nullptr) {
    return detached_.contains(name);
  }
  if (!agree_on(*own, {"detach", std::to_string(own->claim.ttl.count())}, deadline)) {
    return false;
  }
  detached_.insert(name);
  session_.forget(name);
  return true;
}

LockState ScriptedBackend::read(const Name& name, Deadline deadline) {
  auto lock = std::move(read_all({name}, deadline).front());
  if (std::exchange(was_recovering_, lock.recovering) && !lock.recovering) {
    // Where INFO is denied, this request tells later clients that the guard has ended.
    read_all({name}, deadline);
  }
  return lock;
}

ListPage ScriptedBackend::list(std::string_view prefix, std::string_view cursor,
                               Deadline deadline) {
  if (cursor.empty()) {
    listed_.clear();
  }
  auto page = servers().scan(plain_key_pattern(settings_.prefix, prefix), cursor, deadline);
  std::set<Name> names;
  for (const std::string_view key : page.keys) {
    auto name = Name::from_encoded(key.substr(std::min(settings_.prefix.size(), key.size())));
    if (name && !listed_.contains(*name)) {
      names.insert(std::move(*name));
    }
  }
  auto locks = read_all({names.begin(), names.end()}, deadline);
  std::erase_if(locks, [](const LockState& lock) { return lock.queue.empty(); });
  listed_.merge(names);
  return {std::move(locks), std::move(page.next)};
}

bool ScriptedBackend::update(const Name& name, const Entry& entry, const Claim& claim,
                             Deadline deadline) {
  const Command words{"update", entry.key, std::to_string(entry.version), claim.encode()};
  if (!Tally::of(ask_to_change(name, words, deadline)).carried()) {
    return false;
  }
  if (OwnClaim* own = session_.find(name); own != nullptr && own->claim.id == claim.id) {
    own->note_version(claim, entry.version + 1);
  }
  return true;
}

bool ScriptedBackend::extend(const Name& name, const Entry& entry, Deadline deadline) {
  if (!entry.claim) {
    return false;
  }
  const Command words{"extend", entry.key, std::to_string(entry.claim->ttl.count())};
  return Tally::of(ask_to_change(name, words, deadline)).outcome();
}

bool ScriptedBackend::remove(const Name& name, const Entry& entry, Deadline deadline) {
  // Until its lease ends, a holder puts its claim back on servers that do not remember the removal.
  const bool has_holder = entry.claim && entry.claim->role != Role::lease;
  const Millis remember = std::max<Millis>(has_holder ? entry.claim->ttl : 0ms, 5s);
  const Command words{"remove", entry.key, std::to_string(remember.count())};
  // A majority has answered, so whatever the others have is no longer a lock.
  const auto votes = Tally::of(ask_to_change(name, words, deadline));
  return votes.ayes > 0 && !votes.defeated();
}

std::optional<std::string> ScriptedBackend::read_record(const Name& name, std::string_view key,
                                                        Deadline deadline) {
  const Request request{keys(name), {"read_record", std::string(key)}};
  const Round round{[&](auto) { return std::vector{request}; },
                    [](const Answers& answers) { return merge_records(answers).settled(); },
                    straggler_patience};
  return merge_records(servers().ask(round, deadline)).text();
}

bool ScriptedBackend::write_record(const Name& name, std::string_view key, std::string_view text,
                                   Millis keep, Deadline deadline) {
  OwnClaim* own = session_.find(name);
  if (own == nullptr) {
    return false;
  }
  auto record = MergedRecord::stamped(own->ticket.value + records_written_++, text);
  return agree_on(
      *own, {"write_record", std::string(key), std::move(record), std::to_string(keep.count())},
      deadline);
}

Answers ScriptedBackend::ask_about(const OwnClaim& own, const Command& words, Deadline deadline) {
  const auto batch = [&](auto server) { return std::vector{session_.request(own, server, words)}; };
  return servers().ask({batch, all_settled}, deadline);
}

View ScriptedBackend::take_view(OwnClaim& own, const Answers& answers) const {
  if (!Tally::of(answers).outcome()) {
    own.lost = own.state != State::unanswered;
    return {};
  }
  MergedQueue merged(answers.size());
  std::optional<Millis> closed_for;
  for (const auto& batch : answers) {
    if (batch && batch->front().agrees()) {
      merged.add(parse_view(batch->front().result, own, settings_.ttl));
      closed_for = std::max(closed_for, batch->front().closed_for);
    }
  }
  Queue queue = merged.possible();
  const auto self = std::ranges::find(queue, own.claim.id.text(), &Entry::key);
  if (self == queue.end() || !self->claim) {
    own.lost = true;
    return {};
  }
  queue.erase(self + 1, queue.end());
  if (!own.is_granted()) {
    const bool holds = count_holders(queue) == queue.size();
    // A waiter that survived a restart on disk may have outlived only the record of its holder.
    if (holds && closed_for > 0ms) {
      return {.closed_for = closed_for};
    }
    own.state = holds ? State::granted : State::waiting;
    // The view may have waited while this process was stopped. What is left of the lease dates it.
    if (const auto left = queue.back().expires_in; const auto confirmed = lease()) {
      own.seen_granted = std::min(confirmed->end() - left.value_or(confirmed->ttl), posix::now());
    }
  }
  own.ticket = queue.back().ticket;
  own.note_version(*queue.back().claim, queue.back().version);
  own.note_copies(answers);
  return {std::move(queue)};
}

void ScriptedBackend::withdraw(const OwnClaim& own,
                               const std::function<bool(std::size_t)>& may_have,
                               Deadline deadline) {
  const Request request = withdrawal(own);
  const auto batch = [&](auto server) { return std::vector(may_have(server) ? 1 : 0, request); };
  servers().ask({.batch = batch, .linger = linger_for_writes}, deadline);
  session_.forget(own.name);
}

Request ScriptedBackend::withdrawal(const OwnClaim& own) const {
  return {keys(own.name), {"withdraw", own.claim.id.text(), std::to_string(own.try_number)}};
}

Deadline ScriptedBackend::for_request(Deadline wait) {
  return wait.capped(posix::now() + longest_request_in_wait);
}

bool ScriptedBackend::agree_on(OwnClaim& own, const Command& words, Deadline deadline) {
  if (own.lost) {
    return false;
  }
  const auto batch = [&](auto server) { return std::vector{session_.request(own, server, words)}; };
  const auto answers = servers().ask({batch, all_settled, {}, linger_for_writes}, deadline);
  own.lost = !Tally::of(answers).outcome();
  if (!own.lost) {
    own.note_copies(answers);
  }
  return !own.lost;
}

Answers ScriptedBackend::ask_about_all(const std::vector<OwnClaim*>& claims, const char* operation,
                                       Round round, Deadline deadline) {
  round.is_settled = all_settled;
  round.batch = [&](std::size_t server) {
    std::vector<Request> batch;
    for (const OwnClaim* own : claims) {
      batch.push_back(session_.request(*own, server, {operation}));
      // A release that a failover undoes only delays the next holder.
      batch.back().replicated = !own->release_sent;
    }
    return batch;
  };
  return servers().ask(round, deadline);
}

Answers ScriptedBackend::ask_to_change(const Name& name, const Command& words, Deadline deadline) {
  // A removal must work while replicas are down.
  const Request request{
      .keys = keys(name), .words = words, .replicated = words.front() != "remove", .lasting = true};
  const auto batch = [&](auto) { return std::vector{request}; };
  return servers().ask({batch, all_settled, straggler_patience, linger_for_writes}, deadline);
}

std::vector<LockState> ScriptedBackend::read_all(const std::vector<Name>& names,
                                                 Deadline deadline) {
  std::vector<Request> reads;
  reads.reserve(names.size());
  for (const auto& name : names) {
    reads.push_back({keys(name), {"read"}});
  }
  const auto is_settled = [&](const Answers& answers) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (!Reading(answers, index).settled()) {
        return false;
      }
    }
    return true;
  };
  const auto answers =
      servers().ask({[&](auto) { return reads; }, is_settled, straggler_patience}, deadline);
  std::vector<LockState> locks;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const Reading reading(answers, index);
    locks.push_back(
        {names[index], reading.queue.possible(), reading.record.text(), reading.recovering()});
  }
  return locks;
}

bool ScriptedBackend::listen_for_changes(Deadline deadline) {
  std::vector<std::string> lists;
  const Node* node = nullptr;
  for (const auto& own : session_.claims()) {
    lists.push_back(keys(own.name).wake_list(own.claim.id));
    node = servers().node_to_listen_on(keys(own.name));
  }
  if (node == nullptr) {
    return false;
  }
  if (auto topic = dlock::join(lists, " "); !listener_.is_on(node->address(), topic)) {
    listener_.start(node->address(), std::move(topic), {Listener::pop(lists, holder_sleep)},
                    holder_sleep);
  }
  const auto outcome = listener_.wait(deadline);
  if (outcome == Listener::Outcome::answered && !listener_.replies().front().is_nil()) {
    const auto& list = listener_.replies().front().at(0).text();
    for (auto& own : session_.claims()) {
      own.changed = own.changed || keys(own.name).wake_list(own.claim.id) == list;
    }
  }
  return outcome != Listener::Outcome::failed;
}

}  // namespace dlock::redis
