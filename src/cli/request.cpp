#include "cli/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "cli/values.h"
#include "core/text.h"
#include "posix/file.h"
#include "posix/random.h"

namespace dlock {
namespace {

constexpr int largest_limit = 1'000'000;

std::string base_name(const std::string& path) {
  constexpr std::size_t longest = 100;
  return path.substr(path.rfind('/') + 1, longest);
}

/// FNV-1a, over the words and where they end. It is part of the name, so it can never change.
std::uint64_t hash_of(const std::vector<std::string>& words) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const auto& word : words) {
    for (const char c : word + '\0') {
      hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    }
  }
  return hash;
}

Name name_of_command(std::vector<std::string> command) {
  auto& program = command.front();
  auto stem = base_name(program);
  std::ranges::replace_if(
      stem,
      [](char c) {
        return percent_encode({&c, 1}).size() != 1;
      },
      '_');
  if (program.find('/') != std::string::npos) {
    program = posix::absolute_path(program);
  }
  return Name::made_up(fmt::format("{}-{:016x}", stem, hash_of(command)));
}

std::vector<Name> names_of(const Arguments& arguments) {
  if (arguments.words.empty()) {
    return {name_of_command(arguments.job)};
  }
  if (arguments.words.size() > Request::max_names) {
    throw usage_error(fmt::format("there are {} lock names", arguments.words.size()),
                      fmt::format("use at most {}", Request::max_names));
  }
  std::vector<Name> names;
  for (const auto& word : arguments.words) {
    if (Name name(word); std::ranges::count(names, name) == 0) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

std::optional<std::string> ci_link() {
  const auto get = [](const char* name) { return posix::environment(name).value_or(""); };
  std::string link = get("CI_JOB_URL");
  if (const auto run = get("GITHUB_RUN_ID"); !run.empty()) {
    link = fmt::format("{}/{}/actions/runs/{}", get("GITHUB_SERVER_URL"), get("GITHUB_REPOSITORY"),
                       run);
  } else if (const auto build = get("BUILDKITE_BUILD_URL"); !build.empty()) {
    const auto job = get("BUILDKITE_JOB_ID");
    link = job.empty() ? build : build + "#" + job;
  } else if (link.empty()) {
    link = get("BUILD_URL");
  }
  // A link with credentials in it must not reach the store.
  const bool fit =
      !link.empty() && link.size() <= Claim::max_text_bytes && is_printable(link) &&
      link.substr(0, link.find('/', link.find("//") + 2)).find('@') == std::string::npos;
  return fit ? std::optional(link) : std::nullopt;
}

}  // namespace

Claim make_claim(const Arguments& arguments, Role role) {
  const auto limit = integer_value(arguments.limit, "--limit", 1, largest_limit);
  refuse_together(arguments.shared && limit, "--shared", "--limit",
                  "--limit N already shares the lock among N holders");
  Claim claim;
  claim.id = ClaimId::first(posix::random_hex(ClaimId::origin_digits));
  claim.mode = limit ? Mode::semaphore : arguments.shared ? Mode::shared : Mode::exclusive;
  claim.limit = arguments.shared ? Claim::no_limit : limit.value_or(1);
  claim.role = role;
  claim.ttl = chosen_ttl(arguments).value_or(BackendConfig{}.ttl);
  claim.note = text_value(arguments.note, "--note");
  claim.owner = owner_value(arguments);
  if (!arguments.job.empty()) {
    claim.program = printable(base_name(arguments.job.front()));
  }
  return claim;
}

Request make_request(const Arguments& arguments, Role role) {
  Request request{.names = names_of(arguments), .held = inherited_locks()};
  request.grace = duration_value(arguments.grace, "--grace");
  request.wait = duration_value(arguments.wait, "--wait");
  refuse_together(arguments.nonblock && request.wait > 0ms, "--nonblock", "--wait",
                  "one never waits and the other does; keep one");
  if (arguments.nonblock) {
    request.wait = 0ms;
  }
  request.claim = make_claim(arguments, role);
  return request;
}

void identify(Claim& claim) {
  claim.user = posix::user_name();
  claim.host = posix::host_name();
  claim.link = ci_link();
  if (claim.role != Role::lease) {
    claim.pid = ::getpid();
  }
}

int busy_status(const Arguments& arguments) {
  return integer_value(arguments.conflict_exit_code, "--conflict-exit-code", 0, 255)
      .value_or(Exit::busy);
}

std::vector<HeldLock> inherited_locks() {
  return parse_held(posix::environment("DLOCK_HELD").value_or(""));
}

std::vector<Variable> job_variables(const Store& store, const std::vector<Grant>& grants,
                                    bool wants_slot) {
  auto held = inherited_locks();
  // The innermost entry is the last, and is the one that the other variables describe.
  for (auto grant = grants.rbegin(); grant != grants.rend(); ++grant) {
    const HeldLock lock{store.url().without_password(), grant->name, grant->entry.ticket,
                        grant->claim().id};
    std::erase(held, lock);
    held.push_back(lock);
  }
  const auto& first = grants.front();
  // Inside an exclusive lock, the one slot there is.
  const auto slot = std::to_string(first.claim().slot.value_or(0));
  return {{"DLOCK_FENCING_TOKEN", std::to_string(first.entry.ticket.value)},
          {"DLOCK_NAME", first.name.text()},
          {"DLOCK_SLOT", wants_slot ? std::optional(slot) : std::nullopt},
          {"DLOCK_HELD", format_held(held)}};
}

}  // namespace dlock
