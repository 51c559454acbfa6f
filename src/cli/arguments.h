#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dlock {

struct CommandSpec;

/// A command line, sorted but not yet interpreted.
struct Arguments {
  using Text = std::optional<std::string>;

  const CommandSpec* command = nullptr;  // Null for a bare --help or --version.
  std::vector<std::string> words;        // NAME, PREFIX or FILE.
  std::vector<std::string> job;          // After "--".

  bool help = false;
  bool version = false;
  bool quiet = false;
  bool verbose = false;
  bool json = false;
  bool nonblock = false;
  bool shared = false;
  bool wait_all = false;
  bool no_retry = false;
  bool no_keeper = false;
  bool if_acquired = false;
  bool all = false;
  bool now = false;
  bool names = false;

  Text backend;
  Text password_file;
  Text connect_timeout;
  Text wait;
  Text conflict_exit_code;
  Text ttl;
  Text limit;
  Text note;
  Text owner;
  Text max_time;
  Text grace;
  Text once_per;
  Text report;
  Text pid;
  Text format;
  Text token;
};

/// Throws a usage Error that says what to type instead.
Arguments parse_arguments(std::vector<std::string> line);

/// Whether results and errors should be JSON. It works on a line that cannot be parsed, too.
bool asks_for_json(const std::vector<std::string>& line);

}  // namespace dlock
