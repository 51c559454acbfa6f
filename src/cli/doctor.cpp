#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/request.h"
#include "cli/store_options.h"
#include "cli/table.h"
#include "cli/wait_display.h"
#include "core/text.h"
#include "posix/random.h"

namespace dlock {
namespace {

using Level = Inspection::Finding::Level;
using Micros = std::chrono::microseconds;

struct ClassText {
  std::string_view name;
  std::string_view meaning;
};

// In the order of their enums.
constexpr std::array<ClassText, 3> classes{{
    {"one-host", "the kernel keeps it, for this host only"},
    {"efficiency", "it saves duplicate work, but the store can lose it"},
    {"correctness", "it holds while a majority of the members does"},
}};
constexpr std::array<std::pair<std::string_view, Colour>, 3> levels{
    {{"RISK", Colour::red}, {"unknown", Colour::yellow}, {"note", Colour::dim}}};

template <typename Action>
Micros timed(Action action) {
  const auto start = posix::now();
  action();
  return std::chrono::duration_cast<Micros>(posix::now() - start);
}

/// Takes a lock that no one else knows, sees it from another connection, and releases it.
void try_lock(const Store& store, const Store& onlooker, const Request& request, Console& console) {
  Signals signals;
  WaitDisplay display(console);
  try {
    const bool granted = !std::holds_alternative<Busy>(acquire(store, request, display, signals));
    const bool seen = granted && onlooker.read(request.names.front()).queue.size() == 1;
    store.leave(store.deadline());
    if (!seen) {
      throw Error(Error::Kind::unavailable,
                  "a trial lock was not granted, or could not be seen from another connection",
                  "does the address lead to several stores, as through a load balancer?");
    }
  } catch (const Interrupted&) {
    posix::die_of(*signals.ended_by());
  }
}

std::string in_milliseconds(Micros span) {
  return fmt::format("{}.{:02} ms", span / 1ms, span % 1ms / 10us);
}

std::string for_people(const json::Diagnosis& diagnosis, const std::string& backend) {
  const auto& inspection = diagnosis.inspection;
  std::string text;
  const auto line = [&](std::string_view label, std::string_view value, Colour colour) {
    text += painted(fmt::format("{:12}", label), colour) + printable(value) + '\n';
  };
  line("backend", backend, Colour::bold);
  if (inspection.version) {
    line("version", *inspection.version, Colour::bold);
  }
  const auto& kind = classes.at(static_cast<std::size_t>(inspection.lock_class));
  line("class", fmt::format("{} lock: {}", kind.name, kind.meaning), Colour::bold);
  for (const auto& member : inspection.members) {
    line("member", fmt::format("{} ({})", member.address, member.role), Colour::bold);
  }
  if (diagnosis.round_trip) {
    line("round trip", in_milliseconds(*diagnosis.round_trip), Colour::bold);
  }
  line("trial lock",
       diagnosis.trial ? "taken, seen and released in " + in_milliseconds(*diagnosis.trial)
                       : "failed",
       Colour::bold);
  for (const auto& finding : inspection.findings) {
    const auto& [label, colour] = levels.at(static_cast<std::size_t>(finding.level));
    text += '\n';
    line(label, finding.message, colour);
    if (!finding.remedy.empty()) {
      line("  remedy", finding.remedy, Colour::none);
    }
  }
  return text + (diagnosis.safe ? "\nNo risk was found.\n" : "\nThis set-up can lose a lock.\n");
}

}  // namespace

Exit doctor_command(const Invocation& call) {
  const auto& arguments = call.arguments;
  Request request{.names = {Name::made_up("dlock-doctor-" + posix::random_hex(16))},
                  .claim = make_claim(arguments, Role::run),
                  .wait = 0ms};
  identify(request.claim);
  const StoreOptions options(call);
  const auto store = options.open(request.claim.ttl);

  // Members that stay silent are findings, so the inspection gets all of the time at once.
  json::Diagnosis diagnosis{store.ask_at_length(
      [](Backend& backend, Deadline attempt) { return backend.inspect(attempt); })};
  auto& findings = diagnosis.inspection.findings;
  std::ranges::stable_sort(findings, {}, &Inspection::Finding::level);
  diagnosis.safe = findings.empty() || findings.front().level != Level::risk;
  diagnosis.lock_class = classes.at(static_cast<std::size_t>(diagnosis.inspection.lock_class)).name;

  try {
    const auto read = [&] { std::ignore = store.read(request.names.front()); };
    diagnosis.round_trip = std::min({timed(read), timed(read), timed(read)});
    diagnosis.trial = timed([&] { try_lock(store, options.open(), request, call.console); });
  } catch (const Error& error) {
    // A risk that has been found is the likely cause, and has the better remedy.
    if (diagnosis.safe || error.kind != Error::Kind::unavailable) {
      throw;
    }
    call.console.warn(error.what());
  }

  const auto backend = store.url().display();
  Console::print(arguments.json ? json::diagnosis(diagnosis, backend)
                                : for_people(diagnosis, backend));
  return {diagnosis.safe ? 0 : 1};
}

}  // namespace dlock
