#include "lock/once_per.h"

#include <fmt/core.h>

#include "core/duration.h"
#include "core/period.h"
#include "posix/clock.h"
#include "posix/process.h"

namespace dlock {
namespace {

constexpr Millis kept_for = 48h;

std::chrono::seconds checked_length(Millis length) {
  if (length < 1s || length % 1s != 0ms || 24h % length != 0ms) {
    throw usage_error(fmt::format("--once-per {} does not cut a day into equal whole seconds",
                                  format_duration(length)),
                      "use a period such as 5m, 1h, 6h or 1d; for a weekly job, use 1d and let "
                      "cron pick the day");
  }
  return std::chrono::duration_cast<std::chrono::seconds>(length);
}

}  // namespace

OncePer::OncePer(Name name, Millis length)
    : name_(std::move(name)), length_(checked_length(length)), period_(period_now()) {}

bool OncePer::is_current() const {
  return period_now() == period_;
}

bool OncePer::is_done(const Store& store, Interrupt& interrupt) const {
  return store.ask(store.deadline(&interrupt), [&](Backend& backend, Deadline attempt) {
    return backend.read_record(name_, period_, attempt).has_value();
  });
}

bool OncePer::record(const Store& store, Deadline give_up) const {
  const auto text = Done{period_, posix::host_name(), posix::wall_now()}.encode();
  return store.ask(give_up, [&](Backend& backend, Deadline attempt) {
    return backend.write_record(name_, period_, text, kept_for, attempt);
  });
}

std::string OncePer::period_now() const {
  return period_at(posix::wall_now(), length_, posix::utc_offset);
}

}  // namespace dlock
