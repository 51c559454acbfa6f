#include "core/url.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace dlock {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_url_bytes = 8192;

Error malformed(std::string_view what, std::string remedy) {
  return usage_error(fmt::format("the backend URL {}", what), std::move(remedy));
}

bool only(std::string_view text, std::string_view characters) {
  return !text.empty() && lower_case(text).find_first_not_of(characters) == npos;
}

std::string decode(std::string_view text) {
  auto decoded = percent_decode(text);
  if (!decoded) {
    throw malformed("has a % that is not followed by two hex digits", "write a % itself as %25");
  }
  if (decoded->find('\0') != npos) {
    throw malformed("has a %00", "remove it");
  }
  return std::move(*decoded);
}

std::string take_scheme(std::string_view& text) {
  const auto end = text.find("://");
  if (end == npos || !only(text.substr(0, end), "abcdefghijklmnopqrstuvwxyz0123456789+")) {
    throw malformed("does not start with a scheme",
                    text.starts_with('/') ? "for a directory, write file:///DIR"
                                          : "write it like redis://host:6379, etcd://host:2379, "
                                            "zk://host:2181 or file:///DIR");
  }
  auto scheme = lower_case(text.substr(0, end));
  text.remove_prefix(end + 3);
  return scheme;
}

void take_credentials(std::string_view& text, Url& url) {
  const auto end = text.rfind('@');
  if (end == npos || text.starts_with('/')) {
    return;
  }
  const auto credentials = text.substr(0, end);
  // The @ might just as well belong to the path or an option, and a guess could send a piece of
  // the password to a name server.
  if (credentials.find_first_of("/?") != npos) {
    throw malformed("has a / or ? before an @",
                    "in a password write / as %2F and ? as %3F; after the host write @ as %40");
  }
  const auto colon = credentials.find(':');
  url.user = decode(credentials.substr(0, colon));
  if (colon != npos && colon + 1 < credentials.size()) {
    url.password = decode(credentials.substr(colon + 1));
  }
  text.remove_prefix(end + 1);
}

Endpoint parse_endpoint(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const auto host_end = bracketed ? text.find(']') : text.find(':');
  const auto host = bracketed ? text.substr(1, host_end - 1) : text.substr(0, host_end);
  const bool valid = bracketed ? host_end != npos && host.find(':') != npos &&
                                     only(host, "abcdefghijklmnopqrstuvwxyz0123456789:.%_-")
                               : only(host, "abcdefghijklmnopqrstuvwxyz0123456789._-");
  if (!valid || (!bracketed && std::ranges::count(text, ':') > 1)) {
    throw malformed("has an empty or malformed host",
                    "write HOST or HOST:PORT, with commas between them, IPv6 like [::1]:6379, "
                    "and a directory with three slashes, like file:///var/lib/locks");
  }
  Endpoint endpoint{bracketed ? decode(host) : lower_case(host)};
  const auto rest = text.substr(host.size() + (bracketed ? 2 : 0));
  if (!rest.empty()) {
    endpoint.port = parse_integer<std::uint16_t>(rest.substr(1)).value_or(0);
    if (rest.front() != ':' || endpoint.port == 0) {
      throw malformed("has a port that is not a number from 1 to 65535",
                      "the form is scheme://[user:password@]host[:port]");
    }
  }
  return endpoint;
}

void parse_options(std::string_view query, Url& url) {
  for (const auto pair : split(query, '&')) {
    if (pair.empty()) {
      continue;
    }
    const auto equals = pair.find('=');
    if (equals == npos || !only(pair.substr(0, equals), "abcdefghijklmnopqrstuvwxyz_-")) {
      throw malformed("has a malformed option", "write options like ?prefix=app:&ca=/etc/ca.pem");
    }
    const auto key = lower_case(pair.substr(0, equals));
    if (!url.options.emplace(key, decode(pair.substr(equals + 1))).second) {
      throw malformed(fmt::format("has the option {} twice", quote(key)), "give it once");
    }
  }
}

std::string location(const Url& url) {
  std::vector<std::string> hosts;
  hosts.reserve(url.hosts.size());
  for (const auto& endpoint : url.hosts) {
    hosts.push_back(percent_encode(endpoint.text(), "[]"));
  }
  return join(hosts, ",") + percent_encode(url.path, "/");
}

}  // namespace

std::string Endpoint::text() const {
  const auto shown = host.find(':') == npos ? host : "[" + host + "]";
  return port == 0 ? shown : fmt::format("{}:{}", shown, port);
}

Url Url::parse(std::string_view text) {
  text = trim(text);
  if (text.empty()) {
    throw malformed("is empty", "is a variable unset?");
  }
  if (text.size() > max_url_bytes) {
    throw malformed("is too long", fmt::format("use at most {} bytes", max_url_bytes));
  }
  Url url;
  url.scheme = take_scheme(text);
  take_credentials(text, url);
  if (const auto query = text.find('?'); query != npos) {
    parse_options(text.substr(query + 1), url);
    text = text.substr(0, query);
  }
  const auto hosts = text.substr(0, text.find('/'));
  url.path = decode(text.substr(hosts.size()));
  while (url.path.size() > 1 && url.path.ends_with('/')) {
    url.path.pop_back();
  }
  if (!hosts.empty()) {
    for (const auto host : split(hosts, ',')) {
      url.hosts.push_back(parse_endpoint(trim(host)));
    }
  }
  return url;
}

std::string Url::without_password() const {
  auto text = scheme + "://";
  if (!user.empty()) {
    // A colon would start a password.
    for (const char c : percent_encode(user)) {
      text += c == ':' ? std::string("%3A") : std::string(1, c);
    }
    text += '@';
  }
  text += location(*this);
  char separator = '?';
  for (const auto& [key, value] : options) {
    text += fmt::format("{}{}={}", separator, key, percent_encode(value, "/"));
    separator = '&';
  }
  return text;
}

std::string Url::display() const {
  return scheme + "://" + location(*this);
}

std::optional<std::string> Url::option(std::string_view key) const {
  const auto found = options.find(key);
  return found == options.end() ? std::nullopt : std::optional(found->second);
}

void Url::allow_options(const std::vector<std::string_view>& known) const {
  for (const auto& option : options) {
    if (std::ranges::find(known, option.first) == known.end()) {
      throw malformed(
          fmt::format("has the unknown option {}", quote(option.first)),
          option.first == "password"
              ? "give it with --password-file, or before the host: user:password@"
              : fmt::format("{}:// takes {}", scheme,
                            known.empty() ? "none" : join({known.begin(), known.end()}, ", ")));
    }
  }
}

std::vector<Endpoint> Url::endpoints(std::uint16_t default_port) const {
  if (hosts.empty()) {
    throw malformed("has no host", fmt::format("write it like {}://host:{}", scheme, default_port));
  }
  auto filled = hosts;
  for (auto& endpoint : filled) {
    endpoint.port = endpoint.port == 0 ? default_port : endpoint.port;
  }
  return filled;
}

std::string Url::path_prefix() const {
  const auto prefix = option("prefix");
  if (path.size() <= 1) {
    return prefix.value_or("/dlock/");
  }
  if (prefix) {
    throw malformed("has both a path and the option 'prefix'", "they mean the same: keep one");
  }
  return path + "/";
}

std::string_view password_in(std::string_view text) {
  const auto scheme = text.find("://");
  const auto colon = scheme == npos ? npos : text.find(':', scheme + 1);
  const auto end = text.rfind('@');
  return end != npos && colon < end ? text.substr(colon + 1, end - colon - 1) : "";
}

}  // namespace dlock
