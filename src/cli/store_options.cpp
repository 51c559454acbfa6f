#include "cli/store_options.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "backends/registry.h"
#include "cli/values.h"
#include "posix/file.h"

namespace dlock {
namespace {

Arguments::Text variable(const char* name) {
  return nonempty_value(posix::environment(name), name);
}

bool is_chosen(const Arguments& arguments) {
  return arguments.backend || posix::environment("DLOCK_BACKEND");
}

std::optional<std::string> store_of_outer_claim(const Request& request) {
  const auto outer = std::find_if(
      request.held.rbegin(), request.held.rend(),
      [&](const HeldLock& lock) { return std::ranges::count(request.names, lock.name) != 0; });
  return outer == request.held.rend() ? std::nullopt : std::optional(outer->backend);
}

bool same_servers(const Url& one, const Url& other) {
  return one.scheme == other.scheme && one.user == other.user &&
         std::ranges::is_permutation(one.hosts, other.hosts) &&
         (!one.hosts.empty() || one.path == other.path);
}

Url choose_url(const Arguments& arguments, const std::optional<std::string>& inherited) {
  if (nonempty_value(arguments.backend, "--backend")) {
    return Url::parse(*arguments.backend);
  }
  const auto from_environment = variable("DLOCK_BACKEND");
  auto usual = Url::parse(from_environment.value_or(std::string(default_backend_url)));
  if (!inherited) {
    return usual;
  }
  auto url = Url::parse(*inherited);
  if (same_servers(url, usual)) {
    url.password = usual.password;
  }
  return url;
}

std::optional<std::string> choose_password(const Arguments& arguments, const Url& url) {
  if (nonempty_value(arguments.password_file, "--password-file")) {
    return posix::read_password_file(*arguments.password_file);
  }
  if (url.password) {
    return url.password;
  }
  // CI systems set a secret that does not exist to the empty text.
  if (const auto file = posix::environment("DLOCK_PASSWORD_FILE"); file && !file->empty()) {
    return posix::read_password_file(*file);
  }
  const auto password = posix::environment("DLOCK_PASSWORD");
  return password == "" ? std::nullopt : password;
}

bool names_a_file(std::string_view option) {
  return option == "ca" || option == "cert" || option == "key" || option.ends_with("-file");
}

/// A keeper, or a later step that reads DLOCK_HELD, has another working directory.
void anchor_files(Url& url) {
  for (auto& [key, value] : url.options) {
    if (names_a_file(key)) {
      const auto what = "the URL's option " + key;
      value = posix::absolute_path(*nonempty_value(value, what));
    }
  }
}

bool can_be_read_again(const std::string& path) {
  struct stat file {};
  // A missing file gets a better message later. Standard input is handed to the job.
  return ::stat(path.c_str(), &file) != 0 ||
         (!S_ISFIFO(file.st_mode) && !posix::is_open_as(file, STDIN_FILENO));
}

/// The guard reads them too, to release the lock of a dlock that was killed.
void require_lasting_files(const Url& url) {
  for (const auto& [key, value] : url.options) {
    if (names_a_file(key) && !can_be_read_again(value)) {
      throw usage_error(
          fmt::format(
              "the URL's option {} names a pipe or standard input, which can be read only once",
              key),
          "save it in a file, which can be on a tmpfs");
    }
  }
}

}  // namespace

StoreOptions::StoreOptions(const Invocation& call, const std::optional<std::string>& inherited)
    : console_(&call.console),
      config_{choose_url(call.arguments, inherited)},
      patience_(
          duration_value(call.arguments.connect_timeout, "--connect-timeout", 1ms).value_or(5s)),
      is_default_(!inherited && !is_chosen(call.arguments)) {
  config_.url.password = choose_password(call.arguments, config_.url);
  config_.trace = [&console = call.console](std::string_view step) { console.trace(step); };
  anchor_files(config_.url);
}

StoreOptions::StoreOptions(const Invocation& call, const Request& request)
    : StoreOptions(call, is_chosen(call.arguments) ? std::nullopt : store_of_outer_claim(request)) {
  require_lasting_files(config_.url);
}

Store StoreOptions::open(Millis ttl) const {
  auto config = config_;
  config.ttl = ttl;
  Store store(open_backend(config), config, patience_);
  store.on_recovery([console = console_] {
    console->progress(
        "the store has just restarted; waiting for the claim to come back (restart guard)");
  });
  return store;
}

}  // namespace dlock
