#pragma once

#include <string>

#include "cli/console.h"
#include "lock/acquire.h"

namespace dlock {

/// "held by deploy@web1 (backup.sh, pid 4121) for 3m", and how many wait besides.
std::string describe_ahead(std::span<const Entry> ahead);

Error busy_error(const Busy& busy);

/// Tells a person what dlock is waiting for: on a live line at a terminal, now and again in a CI
/// log, and not at all under cron.
class WaitDisplay final : public WaitObserver {
 public:
  explicit WaitDisplay(Console& console) : console_(console) {}
  WaitDisplay(const WaitDisplay&) = delete;
  WaitDisplay& operator=(const WaitDisplay&) = delete;
  ~WaitDisplay() override { console_.live(""); }

  void waiting(const Name& name, std::span<const Entry> ahead) override;
  [[nodiscard]] Instant next_update() const override { return next_update_; }
  void store_closed(Millis remaining) override;

 private:
  enum class Audience { none, terminal, log };

  [[nodiscard]] Audience find_audience() const;

  Console& console_;
  std::optional<Instant> start_;
  Audience audience_ = Audience::none;
  Instant next_update_ = never;
  bool told_closed_ = false;
};

}  // namespace dlock
