#include "backends/redis/script.h"

#include <script_text.h>

#include <algorithm>
#include <span>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "net/stream.h"

namespace dlock::redis {
namespace {

Command call_script(std::string verb, std::string script, const Request& request,
                    const Caller& caller) {
  // Only the keys that exist for as long as there is a claim are declared. While a Cluster moves
  // their slot, it runs no script that names a missing key.
  const LockKeys& keys = *request.keys;
  Command command{std::move(verb),
                  std::move(script),
                  "4",
                  keys.plain(),
                  keys.helper("queue"),
                  keys.helper("leases"),
                  keys.helper("claims"),
                  request.words.front(),
                  std::to_string(caller.restart_guard.count()),
                  std::to_string(caller.connection_age.count()),
                  caller.connection_id};
  command.insert(command.end(), request.words.begin() + 1, request.words.end());
  return command;
}

/// The script sends a negative number for none.
std::optional<Millis> parse_span(const Reply& reply) {
  constexpr Millis century = 24h * 365 * 100;  // Anything longer could overflow an Instant.
  const Millis span(reply.integer());
  return span < 0ms ? std::nullopt : std::optional(std::min(span, century));
}

/// A word and ids, with spaces between them, behind the first entry. An Entry is far larger than
/// its id, so the cap on a reply is applied to their number.
bool lists_unread_entries(const Reply& reply, std::size_t ahead) {
  return reply.kind == Reply::Kind::string && ahead > 0 &&
         ahead + static_cast<std::size_t>(std::ranges::count(reply.bytes, ' ')) <
             net::max_reply_bytes / sizeof(Entry);
}

}  // namespace

std::string plain_key_pattern(std::string_view prefix, std::string_view name_prefix) {
  std::string pattern;
  for (const char c : prefix) {
    if (std::string_view("*?[]\\").find(c) != std::string_view::npos) {
      pattern += '\\';
    }
    pattern += c;
  }
  const auto start = encoded_prefix(name_prefix);
  return pattern + (start.empty() ? "[^{]" : start) + "*";
}

Command call_cached_script(const Request& request, const Caller& caller) {
  const auto sha =
      caller.restart_guard > 0ms ? script_text::past_guard_sha : script_text::plain_sha;
  return call_script("EVALSHA", std::string(sha), request, caller);
}

Command call_with_script(const Request& request, const Caller& caller) {
  std::string text(caller.past_guard ? script_text::past_guard_head : script_text::plain_head);
  text += script_text::body;
  return call_script("EVAL", std::move(text), request, caller);
}

Answer Answer::parse(Reply reply) {
  Answer answer{
      .gate = reply.at(1).text(), .closed_for = parse_span(reply.at(2)), .run = reply.at(3).text()};
  answer.result = std::move(reply.elements.front());
  return answer;
}

Token parse_ticket(const Reply& reply) {
  if (reply.integer() < 0 || reply.integer() > Token::max) {
    throw NoAnswer("the server sent a ticket that is out of range");
  }
  return {reply.integer()};
}

Queue parse_entries(const Reply& reply) {
  Queue queue;
  for (const Reply& fields : reply.array()) {
    if (lists_unread_entries(fields, queue.size())) {
      // Unread entries get the least ticket that they can have.
      const Token ticket{queue.back().ticket.value + 1};
      const auto words = split(fields.text(), ' ');
      for (const auto id : std::span(words).subspan(1)) {
        queue.push_back({.key = std::string(id),
                         .ticket = ticket,
                         .unread_but_shared = words.front() == "shared"});
      }
      continue;
    }
    queue.push_back({.key = fields.at(0).text(),
                     .ticket = parse_ticket(fields.at(1)),
                     .version = fields.at(2).integer(),
                     .claim = Claim::decode(fields.at(3).text()),
                     .expires_in = parse_span(fields.at(4))});
  }
  return queue;
}

bool is_foreign(const Entry& entry) {
  return entry.key.starts_with("foreign:");
}

}  // namespace dlock::redis
