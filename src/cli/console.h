#pragma once

#include <string>
#include <string_view>

#include "core/error.h"
#include "core/time.h"

namespace dlock {

/// All that dlock says. Results go to stdout; the rest goes to stderr, a whole line at a time and
/// with control characters escaped. Waiting for stderr would hold up a lock, so trace(), progress()
/// and live() drop what it does not take at once.
class Console {
 public:
  enum class Level { quiet, normal, verbose };

  explicit Console(bool json) : json_(json) {}

  void set_level(Level level);
  [[nodiscard]] Level level() const { return level_; }
  [[nodiscard]] bool json() const { return json_; }

  /// Whether stdout is a terminal that wants colour.
  static bool has_colour();

  /// Whether stderr is a terminal on which a line can be redrawn.
  static bool is_interactive();

  /// Whether this is a step of a CI job, whose stderr is a log.
  static bool is_in_ci();

  /// Throws an `io` Error if it cannot.
  static void print(std::string_view text);

  void trace(std::string_view step);
  void notice(std::string_view text);

  /// A notice in the course of a wait.
  void progress(std::string_view text);

  /// Shown even when quiet.
  void warn(std::string_view text, std::string_view hint = {});

  /// A warning, and with --json an object on stdout.
  void error(const Error& error);

  /// The same, but only a notice: a busy lock is routine.
  void report_busy(const Error& busy);

  /// Draws a line that the next one, or any other message, replaces. An empty one clears it.
  void live(std::string_view text);

 private:
  void print_json(const Error& error) const;
  void write(std::string text);

  bool json_;
  Level level_ = Level::normal;
  Instant start_{};
  bool live_line_shown_ = false;
};

}  // namespace dlock
