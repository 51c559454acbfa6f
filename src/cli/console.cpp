#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>

#include "cli/json.h"
#include "cli/table.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/file.h"
#include "posix/process.h"
#include "posix/wait.h"

namespace dlock {
namespace {

bool understands_escapes(int descriptor) {
  return ::isatty(descriptor) != 0 && posix::environment("TERM") != "dumb";
}

std::size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// False after Ctrl-S, or behind a pager that has stopped reading.
bool takes_text_now() {
  pollfd error{STDERR_FILENO, POLLOUT, 0};
  return posix::wait({&error, 1}, {Instant{}});
}

std::string without_wrapping(const std::string& line) {
  return "\x1b[?7l" + line + "\x1b[?7h";
}

}  // namespace

void Console::set_level(Level level) {
  level_ = level;
  start_ = posix::now();
}

bool Console::has_colour() {
  return understands_escapes(STDOUT_FILENO) && posix::environment("NO_COLOR").value_or("").empty();
}

bool Console::is_interactive() {
  // In the background, the line would scribble over someone's prompt.
  return understands_escapes(STDERR_FILENO) && ::tcgetpgrp(STDERR_FILENO) == ::getpgrp();
}

bool Console::is_in_ci() {
  return !posix::environment("CI").value_or("").empty();
}

void Console::print(std::string_view text) {
  if (!posix::write_all(STDOUT_FILENO, text)) {
    throw Error(Error::Kind::io, "cannot write to standard output: " + posix::error_text(errno));
  }
}

void Console::trace(std::string_view step) {
  if (level_ == Level::verbose && takes_text_now()) {
    const auto elapsed = (posix::now() - start_) / 1us;
    write(
        fmt::format("dlock: [{}.{:03} ms] {}\n", elapsed / 1000, elapsed % 1000, printable(step)));
  }
}

void Console::notice(std::string_view text) {
  if (level_ != Level::quiet) {
    warn(text);
  }
}

void Console::progress(std::string_view text) {
  if (takes_text_now()) {
    notice(text);
  }
}

void Console::warn(std::string_view text, std::string_view hint) {
  write(fmt::format("dlock: {}\n", printable(text)) +
        (hint.empty() ? "" : fmt::format("hint: {}\n", printable(hint))));
}

void Console::error(const Error& error) {
  warn(error.what(), error.remedy);
  print_json(error);
}

void Console::report_busy(const Error& busy) {
  notice(busy.what());
  print_json(busy);
}

void Console::print_json(const Error& error) const {
  if (json_) {
    std::ignore = posix::write_all(STDOUT_FILENO, json::error(error));
  }
}

void Console::live(std::string_view text) {
  if ((live_line_shown_ || !text.empty()) && takes_text_now()) {
    // A line that wrapped could not be erased, and terminals disagree on the width of an emoji.
    const auto line = clipped("dlock: " + printable(text), terminal_width() - 1);
    write(text.empty() ? "" : without_wrapping(line));
    live_line_shown_ = !text.empty();
  }
}

void Console::write(std::string text) {
  if (std::exchange(live_line_shown_, false)) {
    text.insert(0, "\r\x1b[K");
  }
  std::ignore = posix::write_all(STDERR_FILENO, text);
}

}  // namespace dlock
