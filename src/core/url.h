#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dlock {

struct Endpoint {
  std::string host;        // A name, or an address without brackets.
  std::uint16_t port = 0;  // 0 where the URL gave none.

  /// db1:6379 or [::1]:6379
  [[nodiscard]] std::string text() const;

  bool operator==(const Endpoint&) const = default;
};

/// scheme://[user[:password]@][host[:port],...][/path][?key=value&...], percent-decoded.
/// No error about a URL repeats it: a malformed one can hold a password anywhere.
struct Url {
  std::string scheme;  // Lower case.
  std::string user;
  std::optional<std::string> password;
  std::vector<Endpoint> hosts;
  std::string path;  // Empty, or starts with a slash. Only "/" ends with one.
  std::map<std::string, std::string, std::less<>> options;

  /// Throws a usage Error.
  static Url parse(std::string_view text);

  /// Parses back to the same URL, less the password.
  [[nodiscard]] std::string without_password() const;

  /// For people: no credentials and no options.
  [[nodiscard]] std::string display() const;

  [[nodiscard]] std::optional<std::string> option(std::string_view key) const;

  /// Throws a usage Error if there is an option that is not one of `known`.
  void allow_options(const std::vector<std::string_view>& known) const;

  /// The hosts, with missing ports filled in. Throws a usage Error if there is none.
  [[nodiscard]] std::vector<Endpoint> endpoints(std::uint16_t default_port) const;

  /// For stores whose keys are paths: the option `prefix`, or the path and a slash, or "/dlock/".
  [[nodiscard]] std::string path_prefix() const;
};

/// The part of `text` that is a password if `text` is or ends with a URL, sound or not.
std::string_view password_in(std::string_view text);

}  // namespace dlock
