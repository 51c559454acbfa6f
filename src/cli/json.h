#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/backend.h"
#include "core/error.h"

/// Everything that dlock prints for scripts. Each text is one line.
namespace dlock::json {

struct Source {
  std::string backend;
  bool queues = true;
};

struct RunReport {
  std::string_view outcome = "error";
  std::optional<std::string> name;
  std::optional<Token> token;
  int exit_code = 0;
  Millis waited{};
  Millis held{};
};

struct Diagnosis {
  Inspection inspection;
  std::string_view lock_class;
  std::optional<std::chrono::microseconds> round_trip;
  std::optional<std::chrono::microseconds> trial;  // Empty if it failed.
  bool safe = true;
};

std::string error(const Error& error);
std::string lock(const LockState& lock, const Source& source);
std::string locks(std::span<const LockState> locks, const Source& source);

/// A holder as in lock(), with the lock's name and backend.
std::string holder(const Name& name, const Entry& entry, const std::string& backend);

std::string run_report(const RunReport& report);
std::string diagnosis(const Diagnosis& diagnosis, const std::string& backend);

}  // namespace dlock::json
