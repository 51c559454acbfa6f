#include "backends/etcd/client.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"

namespace dlock::etcd {
namespace {

constexpr std::uint16_t default_port = 2379;

Members members_of(const BackendConfig& config) {
  config.url.allow_options({"prefix", "ca", "cert", "key"});
  return {config.url.endpoints(default_port),
          net::TlsContext::for_url(config.url, config.url.scheme == "etcds", "h2"), config.trace};
}

/// False if the requests need a new token. Throws if one is refused for good.
bool accepted(std::span<const Reply> replies) {
  return std::ranges::all_of(replies, [](const Reply& reply) {
    const auto verdict = judge(reply.status);
    if (verdict == Verdict::refused) {
      throw refusal(reply.status);
    }
    return verdict == Verdict::done || verdict == Verdict::no_such_lease;
  });
}

}  // namespace

Client::Client(const BackendConfig& config) : Client(members_of(config), login_of(config.url)) {}

Client::Client(Members members, std::optional<Login> login)
    : members_(std::move(members)), login_(std::move(login)) {}

Client Client::only(const Endpoint& member) const {
  return {members_.only(member), login_};
}

std::vector<Reply> Client::ask(std::span<const Request> requests, Deadline deadline) {
  while (true) {
    const bool logs_in = login_ && !login_->token;
    if (logs_in) {
      log_in(deadline);
    }
    auto replies = members_.ask(requests, token(), deadline);
    if (accepted(replies)) {
      return replies;
    }
    if (!login_) {
      throw Error(Error::Kind::denied, "etcd wants a user name and a password",
                  "write etcd://USER@HOST, and give the password with --password-file");
    }
    login_->token.reset();
    if (logs_in) {
      throw NoAnswer("etcd does not accept the token that it has just issued");
    }
  }
}

std::string Client::ask(const Request& request, Deadline deadline) {
  return std::move(ask(std::span(&request, 1), deadline).front().body);
}

std::optional<Outcome> Client::try_commit(const Txn& txn, Deadline deadline) {
  const auto strays = members_.stray_writes();
  const auto reply = std::move(ask(std::array{commit_request(txn)}, deadline).front());
  if (judge(reply.status) == Verdict::no_such_lease) {
    return std::nullopt;
  }
  return Outcome{TxnReply::decode(reply.body), members_.stray_writes() != strays};
}

Outcome Client::commit(const Txn& txn, Deadline deadline) {
  if (auto outcome = try_commit(txn, deadline)) {
    return std::move(*outcome);
  }
  throw NoAnswer("a lease ran out before it could be used");
}

TxnReply Client::read(std::vector<Op> reads, Deadline deadline) {
  return TxnReply::decode(ask(read_request({.then = std::move(reads)}), deadline));
}

LeaseReply Client::grant(Millis ttl, Deadline deadline) {
  const auto reply =
      LeaseReply::decode(ask(grant_request(std::chrono::ceil<Seconds>(ttl)), deadline));
  if (reply.lease == LeaseId::none || reply.left == 0s) {
    throw NoAnswer("etcd granted no lease");
  }
  return reply;
}

std::shared_ptr<Call> Client::open_watch_stream() {
  auto* connection = members_.connection();
  return connection == nullptr ? nullptr : connection->open(watch_method, token());
}

std::optional<Client::Login> Client::login_of(const Url& url) {
  if (url.user.empty() && !url.password) {
    return std::nullopt;
  }
  if (url.user.empty()) {
    throw usage_error("there is a password for etcd, but no user name",
                      "write the URL like etcd://USER@HOST");
  }
  if (!url.password) {
    throw usage_error("there is a user name for etcd, but no password",
                      "give it with --password-file or DLOCK_PASSWORD");
  }
  return Login{url.user, *url.password};
}

void Client::log_in(Deadline deadline) {
  const auto replies =
      members_.ask(std::array{login_request(login_->user, login_->password)}, {}, deadline);
  const auto& reply = replies.front();
  if (judge(reply.status) == Verdict::logins_off || accepted(replies)) {
    login_->token = LoginReply::decode(reply.body).token;
  }
}

std::string_view Client::token() const {
  return login_ && login_->token ? *login_->token : std::string_view();
}

}  // namespace dlock::etcd
