#include "backends/redis/sentinel.h"

#include <fmt/core.h>

#include <list>
#include <utility>

#include "backends/redis/failures.h"
#include "backends/redis/majority.h"
#include "core/error.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/file.h"
#include "posix/wait.h"

namespace dlock::redis {
namespace {

constexpr std::uint16_t sentinel_port = 26379;
constexpr Millis head_start = 100ms;

struct Question {
  Question(std::size_t which, const Endpoint& endpoint, const Login& login)
      : index(which), sentinel{endpoint}, connection(sentinel, login) {}

  std::size_t index;
  Address sentinel;
  Connection connection;
};

std::string master_name(const Url& url) {
  if (url.path.size() <= 1) {
    throw usage_error("the backend URL does not name the master",
                      fmt::format("write it like {}://host1,host2,host3/mymaster", url.scheme));
  }
  return url.path.substr(1, url.path.size() - 1 - Sentinels::database_path(url).size());
}

}  // namespace

Sentinels::Sentinels(const Url& url, std::shared_ptr<net::TlsContext> tls)
    : endpoints_(url.endpoints(sentinel_port)),
      master_(master_name(url)),
      login_{
          .tls = std::move(tls),
          .user = url.option("sentinel-user").value_or(""),
          .remedy = "a Sentinel's own login goes in ?sentinel-user= and sentinel-password-file="},
      password_file_(url.option("sentinel-password-file")) {
  if (!login_.user.empty() && !password_file_) {
    throw usage_error("the backend URL has sentinel-user but no password for it",
                      "add sentinel-password-file=FILE");
  }
}

std::string_view Sentinels::database_path(const Url& url) {
  return std::string_view(url.path).substr(std::min(url.path.find('/', 1), url.path.size()));
}

Address Sentinels::find_master(Deadline deadline) {
  if (password_file_ && !login_.password) {
    login_.password = posix::read_password_file(*password_file_);
  }
  std::list<Question> open;
  Failures failures;
  std::size_t asked = 0;
  Instant ask_next{};
  while (!posix::passed(deadline) && (!open.empty() || asked < endpoints_.size())) {
    if (asked < endpoints_.size() && (open.empty() || posix::now() >= ask_next)) {
      const auto index = (first_to_ask_ + asked++) % endpoints_.size();
      open.emplace_back(index, endpoints_[index], login_)
          .connection.send({"SENTINEL", "get-master-addr-by-name", master_});
      ask_next = posix::now() + head_start;
    }
    std::vector<net::Stream*> streams;
    for (auto question = open.begin(); question != open.end();) {
      std::optional<Address> master;
      if (!failures.attempt(
              [&] { master = read_answer(question->connection, question->sentinel); })) {
        question = open.erase(question);
      } else if (master) {
        first_to_ask_ = question->index + 1;
        return *master;
      } else {
        streams.push_back(&question++->connection.stream());
      }
    }
    if (!streams.empty()) {
      net::Stream::wait_any(streams, deadline.capped(asked < endpoints_.size() ? ask_next : never));
    }
  }
  for (const auto& question : open) {
    failures.add_silent(question.sentinel);
  }
  failures.raise("no Sentinel names the master", majority_of(endpoints_.size()));
}

std::optional<Address> Sentinels::read_answer(Connection& connection,
                                              const Address& sentinel) const {
  const auto replies = connection.advance();
  if (replies.empty()) {
    return std::nullopt;
  }
  const Reply& reply = replies.front();
  throw_if_error(reply, sentinel, login_);
  if (reply.is_nil()) {
    throw Error(Error::Kind::unavailable,
                fmt::format("{} knows no master named {}", sentinel.text(), quote(master_)),
                "SENTINEL MASTERS lists those that it knows");
  }
  return Address::announced(reply.at(0).text(), reply.at(1).text());
}

}  // namespace dlock::redis
