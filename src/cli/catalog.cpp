#include "cli/catalog.h"

#include <array>
#include <limits>

#include "core/text.h"

namespace dlock {
namespace {

using Job = CommandSpec::Job;

constexpr auto any_number = std::numeric_limits<std::size_t>::max();

constexpr std::array<CommandSpec, 10> commands{{
    {"run", run_command, 0, any_number, Job::required, "[options] [NAME...] -- COMMAND [ARG...]",
     "hold a lock while a command runs",
     "dlock run -- ./backup.sh\n"
     "dlock run -n -E 0 backup -- ./backup.sh\n"
     "dlock run -b redis://db1 --once-per 1d backup -- ./backup.sh\n"
     "dlock run --limit 3 -w 10m builders -- make"},
    {"acquire", acquire_command, 1, 1, Job::none, "[options] NAME",
     "take a lock, print its token and return",
     "token=$(dlock acquire deploy --pid $$) || exit\n"
     "dlock acquire deploy --format env >> \"$GITHUB_ENV\"\n"
     "dlock acquire deploy --no-keeper --ttl 30m --owner \"$CI_PIPELINE_ID\""},
    {"release", release_command, 0, 1, Job::none, "[NAME] [--token N | --owner ID] [--if-acquired]",
     "end what acquire took",
     "dlock release deploy --token \"$token\"\n"
     "dlock release --if-acquired"},
    {"renew", renew_command, 0, 1, Job::none, "[NAME] [--token N | --owner ID]",
     "restart a --no-keeper lease", "dlock renew deploy --owner \"$CI_PIPELINE_ID\""},
    {"check", check_command, 0, 1, Job::none, "[NAME] [--token N | --owner ID]",
     "exit 0 if a claim holds, or else 76",
     "dlock check deploy --token \"$token\" && ./publish.sh"},
    {"status", status_command, 1, 1, Job::none, "NAME [--json]",
     "show the holders and waiters of a lock",
     "dlock status backup\n"
     "dlock status backup --json | jq '.holders[].host'"},
    {"list", list_command, 0, 1, Job::none, "[PREFIX] [--json]",
     "show every lock that is held or waited for", "dlock list\ndlock list deploy-"},
    {"break", break_command, 1, 1, Job::none, "NAME --token N | --all [--now]",
     "stop a holder's job and take its lock away",
     "dlock break backup --all\n"
     "dlock break deploy --token \"$token\" --now"},
    {"fence", fence_command, 1, 1, Job::optional, "[--token N] FILE [-- COMMAND [ARG...]]",
     "at the resource: refuse a stale token",
     "dlock run backup -- dlock fence data.fence -- ./backup.sh"},
    {"doctor", doctor_command, 0, 0, Job::none, "[--json]",
     "check that a store is reachable and safe for locks", "dlock doctor -b redis://db1"},
}};

constexpr std::string_view every = "run acquire release renew check status list break fence doctor";
constexpr std::string_view with_store = "run acquire release renew check status list break doctor";
constexpr std::string_view taking = "run acquire";

using A = Arguments;

constexpr std::array<OptionSpec, 33> options{{
    {"-n,--nonblock", "", &A::nonblock, taking, "do not wait in line: exit 75 if the lock is busy"},
    {"-w,--wait", "DUR", &A::wait, "run acquire break", "give up after DUR, with 75"},
    {"-E,--conflict-exit-code", "N", &A::conflict_exit_code, taking, "exit with N when busy (75)"},
    {"--ttl", "DUR", &A::ttl, "run acquire doctor", "the lease, 1s to 7d ($DLOCK_TTL, or 30s)"},
    {"-s,--shared", "", &A::shared, taking, "share with other --shared holders"},
    {"--limit", "N", &A::limit, taking, "let in at most N holders, each with a $DLOCK_SLOT"},
    {"--once-per", "DUR", &A::once_per, "run", "run once in each period, across all hosts"},
    {"--no-retry", "", &A::no_retry, "run", "with --once-per: a failed run counts too"},
    {"--max-time", "DUR", &A::max_time, "run", "stop the job after DUR, and exit 124"},
    {"--max-time", "DUR", &A::max_time, "acquire", "let go after DUR (6h without --pid)"},
    {"--grace", "DUR", &A::grace, "run", "from TERM to KILL (60s; TTL/6 if the lease is at stake)"},
    {"--wait-all", "", &A::wait_all, "run", "also hold for what COMMAND leaves running"},
    {"--report", "FILE", &A::report, "run", "write the outcome to FILE as JSON"},
    {"--pid", "PID", &A::pid, "acquire", "release when PID exits; send it TERM on a loss"},
    {"--no-keeper", "", &A::no_keeper, "acquire", "no heartbeat: the lease lasts --ttl"},
    {"--note", "TEXT", &A::note, taking, "shown by status"},
    {"--owner", "ID", &A::owner, taking, "shown by status; release and check find the claim by it"},
    {"--owner", "ID", &A::owner, "release renew check", "the claim that has this owner"},
    {"--token", "N", &A::token, "release renew check break", "the claim that has this token"},
    {"--token", "N", &A::token, "fence", "the token to present ($DLOCK_FENCING_TOKEN)"},
    {"--if-acquired", "", &A::if_acquired, "release", "succeed if no lock was ever taken"},
    {"--all", "", &A::all, "break", "every holder"},
    {"--now", "", &A::now, "break", "delete the claim without waiting for its job to stop"},
    {"--names", "", &A::names, "list", "print only the names, one on each line"},
    {"--format", "FORMAT", &A::format, "acquire renew", "what to print: token, env or json"},
    {"--json", "", &A::json, "acquire release renew check status list break doctor", "print JSON"},
    {"-b,--backend", "URL", &A::backend, with_store,
     "the store ($DLOCK_BACKEND, or file:///run/lock/dlock)"},
    {"--password-file", "FILE", &A::password_file, with_store,
     "its password ($DLOCK_PASSWORD_FILE, $DLOCK_PASSWORD)"},
    {"--connect-timeout", "DUR", &A::connect_timeout, with_store,
     "exit 69 after DUR without an answer (5s)"},
    {"-q,--quiet", "", &A::quiet, every, "no notices; errors still show"},
    {"-v,--verbose", "", &A::verbose, every, "trace each step"},
    {"-h,--help", "", &A::help, every, "show this help"},
    {"-V,--version", "", &A::version, every, "show the version"},
}};

}  // namespace

std::span<const CommandSpec> command_specs() {
  return commands;
}

std::vector<OptionSpec> options_of(const CommandSpec& command) {
  std::vector<OptionSpec> found;
  for (const auto& option : options) {
    if (has_word(option.commands, command.name)) {
      found.push_back(option);
    }
  }
  return found;
}

}  // namespace dlock
