#include "cli/json.h"

#include <array>
#include <nlohmann/json.hpp>

#include "core/duration.h"
#include "core/period.h"

namespace dlock::json {
namespace {

using Json = nlohmann::ordered_json;

// In the order of their enums.
constexpr std::array error_kinds{"usage",  "unavailable", "busy",    "lost",
                                 "denied", "io",          "internal"};
constexpr std::array finding_levels{"risk", "unknown", "note"};

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string line(const Json& value) {
  return dump(value) + '\n';
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json token_or_null(Token token) {
  return token.value > 0 ? Json(token.value) : Json();
}

Json in_milliseconds(std::optional<std::chrono::microseconds> span) {
  return span ? Json(std::chrono::duration<double, std::milli>(*span).count()) : Json();
}

void add_entry(Json& object, const Entry& entry) {
  const bool known = entry.claim.has_value();
  const auto claim = entry.claim.value_or(Claim{});
  object["token"] = token_or_null(entry.ticket);
  object["mode"] = mode_name(claim.mode);
  object["limit"] = claim.mode == Mode::shared ? Json() : Json(claim.limit);
  object["slot"] = or_null(claim.slot);
  object["owner"] = or_null(claim.owner);
  object["user"] = known ? Json(claim.user) : Json();
  object["host"] = known ? Json(claim.host) : Json();
  object["pid"] = or_null(claim.pid);
  object["program"] = or_null(claim.program);
  object["note"] = or_null(claim.note);
  object["link"] = or_null(claim.link);
  object["since"] = known ? Json(format_time(claim.since)) : Json();
  object["expires_in_ms"] = entry.expires_in ? Json(entry.expires_in->count()) : Json();
  object["foreign"] = !known;
}

Json entries(std::span<const Entry> queue) {
  auto array = Json::array();
  for (const auto& entry : queue) {
    add_entry(array.emplace_back(), entry);
  }
  return array;
}

Json last_done(const std::optional<std::string>& record) {
  Json object;
  if (const auto done = Done::decode(record.value_or(""))) {
    object["period"] = done->period;
    object["host"] = done->host;
    object["at"] = format_time(done->at);
  }
  return object;
}

Json lock_object(const LockState& lock, const Source& source) {
  const std::span<const Entry> queue = lock.queue;
  const auto holders = count_holders(queue);
  Json object;
  object["name"] = lock.name.text();
  object["backend"] = source.backend;
  object["held"] = holders > 0;
  object["holders"] = entries(queue.first(holders));
  object["waiters"] = source.queues ? entries(queue.subspan(holders)) : Json();
  object["last_done"] = last_done(lock.last_record);
  return object;
}

}  // namespace

std::string error(const Error& error) {
  Json object;
  object["error"]["kind"] = error_kinds.at(static_cast<std::size_t>(error.kind));
  object["error"]["message"] = error.what();
  return line(object);
}

std::string lock(const LockState& lock, const Source& source) {
  return line(lock_object(lock, source));
}

std::string locks(std::span<const LockState> locks, const Source& source) {
  // One object at a time, so that a long list never exists as a tree.
  std::string text = "[";
  for (const auto& lock : locks) {
    text += (text.size() > 1 ? "," : "") + dump(lock_object(lock, source));
  }
  return text + "]\n";
}

std::string holder(const Name& name, const Entry& entry, const std::string& backend) {
  Json object;
  object["name"] = name.text();
  object["backend"] = backend;
  add_entry(object, entry);
  return line(object);
}

std::string run_report(const RunReport& report) {
  Json object;
  object["outcome"] = report.outcome;
  object["name"] = or_null(report.name);
  object["token"] = token_or_null(report.token.value_or(Token{}));
  object["exit_code"] = report.exit_code;
  object["waited_ms"] = report.waited.count();
  object["held_ms"] = report.held.count();
  return line(object);
}

std::string diagnosis(const Diagnosis& diagnosis, const std::string& backend) {
  Json object;
  object["backend"] = backend;
  object["version"] = or_null(diagnosis.inspection.version);
  object["class"] = diagnosis.lock_class;
  object["members"] = Json::array();
  for (const auto& member : diagnosis.inspection.members) {
    object["members"].push_back({{"address", member.address}, {"role", member.role}});
  }
  object["round_trip_ms"] = in_milliseconds(diagnosis.round_trip);
  object["trial_lock_ms"] = in_milliseconds(diagnosis.trial);
  object["findings"] = Json::array();
  for (const auto& finding : diagnosis.inspection.findings) {
    object["findings"].push_back(
        {{"level", finding_levels.at(static_cast<std::size_t>(finding.level))},
         {"id", finding.id},
         {"message", finding.message},
         {"remedy", finding.remedy}});
  }
  object["safe"] = diagnosis.safe;
  return line(object);
}

}  // namespace dlock::json
