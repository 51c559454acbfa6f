#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "posix/fd.h"

namespace dlock::posix {

std::optional<std::string> environment(const char* name);

/// The number, for a user who has no name.
std::string user_name();

std::string host_name();

/// Fills descriptors 0, 1 and 2 if they are closed, so that no socket of ours is taken for one of
/// them. A program that is started from here still finds them closed.
void reserve_standard_descriptors();

/// Closes every descriptor above 2.
void close_inherited_descriptors();

/// Points descriptors 0, 1 and 2 at /dev/null.
void drop_standard_descriptors();

/// Two connected ends that keep messages apart.
std::pair<Fd, Fd> socket_pair();

/// Ends this process as if `signal` had been left to do so, but with no core dump.
[[noreturn]] void die_of(int signal);

/// This process's arguments, as other users see them in the process list.
class CommandLine {
 public:
  CommandLine(int count, char** words) : words_(words, static_cast<std::size_t>(count)) {}

  /// Without the program's own name.
  [[nodiscard]] std::vector<std::string> arguments() const;

  /// Overwrites whatever may be the password of a URL.
  void hide_passwords() const;

  /// Replaces the whole line, and the process's name.
  void rename(std::string_view title) const;

 private:
  std::span<char*> words_;
};

}  // namespace dlock::posix
