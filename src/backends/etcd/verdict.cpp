#include "backends/etcd/verdict.h"

#include <string_view>

#include "core/text.h"

namespace dlock::etcd {
namespace {

using Code = Status::Code;

// One code has several meanings, so etcd's own client goes by these texts too.
constexpr std::string_view no_user = "user name is empty";
constexpr std::string_view old_token = "revision of auth store is old";
constexpr std::string_view old_token_before_3_5 = "revision in header is old";
constexpr std::string_view no_users = "authentication is not enabled";
constexpr std::string_view wrong_password = "authentication failed";
constexpr std::string_view no_lease = "lease not found";
constexpr std::string_view no_leader = "no leader";
constexpr std::string_view overloaded = "too many requests";
constexpr std::string_view no_space = "database space exceeded";

bool says(const Status& status, std::string_view text) {
  return status.message.find(text) != std::string::npos;
}

}  // namespace

Verdict judge(const Status& status) {
  if (status.code == Code::ok) {
    return Verdict::done;
  }
  if (says(status, no_lease)) {
    return Verdict::no_such_lease;
  }
  if (status.code == Code::unauthenticated || says(status, no_user) || says(status, old_token) ||
      says(status, old_token_before_3_5)) {
    return Verdict::needs_login;
  }
  if (says(status, no_users)) {
    return Verdict::logins_off;
  }
  if (says(status, no_leader) || says(status, overloaded)) {
    return Verdict::turned_away;
  }
  if (status.code == Code::invalid_argument || status.code == Code::permission_denied ||
      status.code == Code::out_of_range || says(status, no_space) || says(status, wrong_password)) {
    return Verdict::refused;
  }
  return Verdict::unknown;
}

Error refusal(const Status& status) {
  if (says(status, wrong_password)) {
    return {Error::Kind::denied, "etcd refuses the user name or the password",
            "check both; in a URL, special characters must be percent-encoded"};
  }
  if (status.code == Code::permission_denied) {
    return {Error::Kind::denied, "etcd denies this user permission for the lock's keys",
            "grant it: etcdctl role grant-permission ROLE --prefix readwrite PREFIX, where PREFIX "
            "is /dlock/ unless the URL names another"};
  }
  if (says(status, no_space)) {
    return {Error::Kind::unavailable, "etcd is out of space (alarm NOSPACE) and takes no writes",
            "run etcdctl compact, etcdctl defrag and etcdctl alarm disarm"};
  }
  return {Error::Kind::unavailable, "etcd refuses the request: " + printable(status.message)};
}

}  // namespace dlock::etcd
