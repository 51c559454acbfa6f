#include "lock/acquire.h"

#include <limits>

#include "cli/commands.h"
#include "cli/grant_output.h"
#include "cli/request.h"
#include "cli/store_options.h"
#include "cli/values.h"
#include "cli/wait_display.h"
#include "lock/claims.h"
#include "supervise/keeper.h"

namespace dlock {
namespace {

// A keeper that watches no process must not hold for ever.
constexpr Millis default_max_time = 6h;

// The lease of a --no-keeper claim while it only waits, so that a dead waiter soon drops out.
constexpr Millis longest_waiting_ttl = 20s;

/// One `dlock acquire`, with or without a keeper.
class Acquire {
 public:
  explicit Acquire(const Invocation& call)
      : arguments_(call.arguments),
        console_(call.console),
        request_(make_request(arguments_, arguments_.no_keeper ? Role::lease : Role::keeper)),
        format_(chosen_format(arguments_, request_.names.front(), Format::token)),
        busy_status_(busy_status(arguments_)),
        options_(call, request_),
        store_(options_.open(arguments_.no_keeper
                                 ? std::min(request_.claim.ttl, longest_waiting_ttl)
                                 : request_.claim.ttl)) {
    if (busy_status_ == 0) {
      throw usage_error("acquire cannot use -E 0", "a script would go on as if it had the lock");
    }
  }

  Exit with_keeper() {
    const auto pid = integer_value(arguments_.pid, "--pid", 1, std::numeric_limits<int>::max());
    auto max_time = duration_value(arguments_.max_time, "--max-time", 1ms);
    if (!pid && !max_time) {
      max_time = default_max_time;
    }
    request_.claim.signals_on_loss = pid.has_value();
    posix::close_inherited_descriptors();
    Keeper keeper(pid);
    const auto exit = take(keeper, [&](Holding& holding) {
      print(holding.grants().front());
      keeper.detach(holding.stop_times(), holding.grace_at_stake(), max_time);
      holding.keep(keeper, 0ms);
      holding.release();
    });
    if (!exit && !keeper.ended_by()) {
      console_.error(
          {Error::Kind::busy, "the process that wanted the lock has ended before it was free"});
      return {busy_status_};
    }
    return exit ? *exit : Exit::by_signal(*keeper.ended_by());
  }

  Exit without_keeper() {
    refuse_together(arguments_.pid || arguments_.max_time, "--no-keeper", "--pid or --max-time",
                    "it is the keeper that watches those");
    if (!chosen_ttl(arguments_)) {
      throw usage_error("--no-keeper needs --ttl",
                        "nothing renews the lease, so make it as long as the work, like --ttl 30m");
    }
    Signals signals;
    const auto exit = take(signals, [&](Holding& holding) {
      holding.record_grant_time(store_.deadline().capped(posix::now() + store_.ttl() / 6));
      detach(holding.grants().front());
    });
    return exit ? *exit : Exit::by_signal(*signals.ended_by());
  }

 private:
  /// Empty if `interrupt` ended the wait.
  template <typename OnGrant>
  std::optional<Exit> take(Interrupt& interrupt, OnGrant on_grant) {
    if (options_.is_default() && Console::is_in_ci()) {
      console_.notice(
          "this lock covers this host only; for other runners, choose a store with -b "
          "or DLOCK_BACKEND");
    }
    identify(request_.claim);
    try {
      auto outcome = [&] {
        WaitDisplay display(console_);
        return acquire(store_, request_, display, interrupt);
      }();
      if (const auto* busy = std::get_if<Busy>(&outcome)) {
        console_.report_busy(busy_error(*busy));
        return Exit{busy_status_};
      }
      Holding holding(store_, std::move(std::get<std::vector<Grant>>(outcome)), std::nullopt);
      on_grant(holding);
      return Exit{};
    } catch (const Interrupted&) {
      return std::nullopt;
    } catch (const Error&) {
      store_.withdraw_in_haste();
      throw;
    }
  }

  void detach(Grant grant) {
    if (!store_.ask([&](Backend& backend, Deadline attempt) {
          return backend.detach(grant.name, attempt);
        })) {
      // It may have been detached all the same, just before the session ended.
      remove_orphans(store_, request_.names, request_.claim.id);
      throw not_held(store_, {grant.name, grant.entry.ticket});
    }
    store_.withdraw();
    grant.entry.expires_in = grant.claim().ttl;
    try {
      print(grant);
    } catch (const Error&) {
      // No one has learnt the token, so no one would release it.
      remove_orphans(store_, request_.names, request_.claim.id);
      throw;
    }
  }

  void print(const Grant& grant) const {
    print_grant(format_, store_, grant, arguments_.limit.has_value());
  }

  const Arguments& arguments_;
  Console& console_;
  Request request_;
  Format format_;
  int busy_status_;
  StoreOptions options_;
  Store store_;
};

}  // namespace

Exit acquire_command(const Invocation& call) {
  Acquire acquire(call);
  return call.arguments.no_keeper ? acquire.without_keeper() : acquire.with_keeper();
}

}  // namespace dlock
