#include "cli/wait_display.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/duration.h"
#include "core/text.h"
#include "posix/clock.h"

namespace dlock {
namespace {

std::string describe_holder(const Entry& entry) {
  if (!entry.claim) {
    return "another client";
  }
  const auto& claim = *entry.claim;
  std::vector<std::string> details;
  if (claim.program) {
    details.push_back(*claim.program);
  }
  if (claim.owner) {
    details.push_back("owner " + *claim.owner);
  }
  if (claim.pid) {
    details.push_back(fmt::format("pid {}", *claim.pid));
  }
  return fmt::format("{}@{}{} for {}", claim.user, claim.host,
                     details.empty() ? "" : " (" + join(details, ", ") + ")",
                     format_duration(posix::wall_now() - claim.since));
}

}  // namespace

std::string describe_ahead(std::span<const Entry> ahead) {
  if (ahead.empty()) {
    return "about to be free";
  }
  const auto holding = ahead.first(count_holders(ahead));
  const auto holders = count_places(holding);
  const auto others = count_places(ahead) - holders;
  // Where there is room, an entry that was left unread may be a holder's.
  const bool all_wait = others == 0 || ahead[holding.size()].claim ||
                        std::ranges::any_of(holding, [&](const Entry& entry) {
                          return std::cmp_less_equal(entry.limit(), holders);
                        });
  return "held by " + describe_holder(ahead.front()) +
         (holders > 1 ? fmt::format(" and {} more", holders - 1) : "") +
         (others > 0 ? fmt::format(", {} {} ahead", others, all_wait ? "waiting" : "more") : "");
}

Error busy_error(const Busy& busy) {
  return {Error::Kind::busy,
          fmt::format("{} is busy: {}", quote(busy.name.text()),
                      busy.ahead.empty() ? "it was held until this run's period had ended"
                                         : describe_ahead(busy.ahead))};
}

WaitDisplay::Audience WaitDisplay::find_audience() const {
  if (console_.level() == Console::Level::quiet) {
    return Audience::none;
  }
  // Some runners give a job a terminal, but keep every redraw in the log.
  return Console::is_in_ci()            ? Audience::log
         : ::isatty(STDERR_FILENO) != 0 ? Audience::terminal
                                        : Audience::none;
}

void WaitDisplay::waiting(const Name& name, std::span<const Entry> ahead) {
  const auto now = posix::now();
  if (!start_) {
    start_ = now;
    audience_ = find_audience();
    // A wait that is over in a moment is not worth a word.
    next_update_ = audience_ == Audience::terminal ? now + 200ms
                   : audience_ == Audience::log    ? now + 5s
                                                   : never;
  }
  const auto waited = std::chrono::floor<std::chrono::seconds>(now - *start_);
  const auto text = [&] {
    return fmt::format("waiting for {} ({}): {}", quote(name.text()), format_duration(waited),
                       describe_ahead(ahead));
  };
  if (now < next_update_) {
    console_.trace(text());
  } else if (audience_ == Audience::terminal) {
    console_.live(Console::is_interactive() ? text() : "");
    next_update_ = *start_ + waited + 1s;
  } else {
    const bool has_link = !ahead.empty() && ahead.front().claim && ahead.front().claim->link;
    console_.progress(text() + (has_link ? ": " + *ahead.front().claim->link : ""));
    next_update_ = now + std::clamp<Millis>(waited * 3, 15s, 60s);
  }
}

void WaitDisplay::store_closed(Millis remaining) {
  if (!std::exchange(told_closed_, true)) {
    console_.progress(fmt::format(
        "the store has just restarted and may have forgotten a holder; waiting {} for it to come "
        "back (restart guard)",
        format_duration(remaining)));
  }
}

}  // namespace dlock
