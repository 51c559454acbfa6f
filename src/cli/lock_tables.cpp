#include "cli/lock_tables.h"

#include <fmt/core.h>

#include "cli/table.h"
#include "core/duration.h"
#include "core/period.h"
#include "core/text.h"
#include "posix/clock.h"

namespace dlock {
namespace {

std::string ago(WallTime time) {
  return format_duration(posix::wall_now() - time) + " ago";
}

/// Empty for the usual kind, so that the column shows only when it says something.
std::string kind_of(const Claim& claim) {
  std::vector<std::string> words;
  if (claim.mode == Mode::shared) {
    words.emplace_back("shared");
  } else if (claim.mode == Mode::semaphore) {
    words.push_back(claim.slot ? fmt::format("slot {} of {}", *claim.slot, claim.limit)
                               : fmt::format("limit {}", claim.limit));
  }
  if (claim.role == Role::lease) {
    words.emplace_back("no keeper");
  }
  if (claim.depth > 0) {
    words.emplace_back("nested");
  }
  return join(words, ", ");
}

Table make_table(const char* first, const char* last) {
  return Table({first, "TOKEN", "WHO", "PID", "PROGRAM", "KIND", "SINCE", "EXPIRES", last});
}

Table::Row row_of(const Entry& entry, std::string first, Colour colour, std::string last = {}) {
  const auto claim = entry.claim.value_or(Claim{});
  Table::Row row{
      {std::move(first), entry.ticket.value > 0 ? std::to_string(entry.ticket.value) : "",
       entry.claim ? claim.user + "@" + claim.host : "(foreign)",
       claim.pid ? std::to_string(*claim.pid) : "", claim.program.value_or(""), kind_of(claim),
       entry.claim ? ago(claim.since) : "",
       entry.expires_in ? "in " + format_duration(*entry.expires_in) : "", std::move(last)},
      colour};
  const auto detail = [&](const char* label, const std::optional<std::string>& text) {
    if (text) {
      row.details.push_back(fmt::format("{}: {}", label, *text));
    }
  };
  detail("owner", claim.owner);
  detail("note", claim.note);
  detail("link", claim.link);
  if (claim.mark) {
    detail("asked to stop by", claim.mark->by);
  }
  return row;
}

}  // namespace

json::Source source_of(const Store& store) {
  return {store.url().display(), store.backend().abilities().queues};
}

std::string status_table(const LockState& lock, const json::Source& source) {
  auto text = fmt::format("{} is {} on {}\n", painted(printable(lock.name.text()), Colour::bold),
                          lock.queue.empty() ? "free" : "held", source.backend);
  if (const auto done = Done::decode(lock.last_record.value_or(""))) {
    text += printable(fmt::format("last done {} on {}, for the period {}", ago(done->at),
                                  done->host, done->period)) +
            '\n';
  }
  if (lock.queue.empty()) {
    return text;
  }
  auto table = make_table("STATE", "");
  const auto holders = count_holders(lock.queue);
  for (std::size_t index = 0; index < lock.queue.size(); ++index) {
    table.add(index < holders ? row_of(lock.queue[index], "holding", Colour::green)
                              : row_of(lock.queue[index], "waiting", Colour::yellow));
  }
  return text + '\n' + table.text();
}

std::string list_table(std::span<const LockState> locks) {
  auto table = make_table("NAME", "WAITING");
  for (const auto& lock : locks) {
    const auto holders = count_holders(lock.queue);
    const auto waiters = lock.queue.size() - holders;
    for (std::size_t index = 0; index < holders; ++index) {
      table.add(row_of(lock.queue[index], lock.name.text(), Colour::green,
                       index == 0 && waiters > 0 ? std::to_string(waiters) : ""));
    }
  }
  return table.text();
}

}  // namespace dlock
