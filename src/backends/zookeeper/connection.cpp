#include "backends/zookeeper/connection.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/duration.h"
#include "core/text.h"
#include "posix/clock.h"
#include "posix/random.h"
#include "posix/wait.h"

namespace dlock::zookeeper {
namespace {

/// How long a handshake may take before another member is tried. One that has just been cut off
/// from its leader still says that it is serving.
Millis handshake_time(const Member& member) {
  return 200ms + 3 * member.latency;
}

std::optional<std::string> digest_of(const Url& url) {
  if (url.user.empty() && !url.password) {
    return std::nullopt;
  }
  if (url.user.empty() || !url.password) {
    throw usage_error(
        url.password ? "ZooKeeper needs a user name with the password"
                     : "ZooKeeper needs a password with the user name",
        "use zk://USER@HOST, and give the password by --password-file or DLOCK_PASSWORD");
  }
  if (url.user.find(':') != std::string::npos) {
    throw usage_error("a ZooKeeper user name cannot have a colon");
  }
  return url.user + ":" + *url.password;
}

}  // namespace

Connection::Connection(const BackendConfig& config)
    : hosts_(config.url.endpoints(default_port)),
      digest_(digest_of(config.url)),
      timeout_(config.ttl),
      trace_(config.trace) {
  // Spreads clients over the members.
  const auto first = static_cast<std::ptrdiff_t>(posix::random_number() % hosts_.size());
  std::rotate(hosts_.begin(), hosts_.begin() + first, hosts_.end());
}

void Connection::connect(Deadline deadline) {
  if (!usable()) {
    find_member(deadline);
    trace_(fmt::format("connected to {}, with a session timeout of {}", member_.address.text(),
                       format_duration(handle_->granted_timeout())));
  }
}

void Connection::connect_anyhow(Deadline deadline) {
  try {
    connect(deadline);
  } catch (const SessionExpired&) {
    connect(deadline);
  }
}

void Connection::end_session() {
  if (handle_) {
    handle_->end_on_close();
    handle_.reset();
    ++session_number_;
  }
}

Link Connection::link() const {
  return {dialled_, handle_->granted_timeout(), member_.standalone};
}

Reply Connection::await(const Request& request, Deadline deadline) {
  if (!wait_until([&] { return request->done.load(); }, deadline)) {
    suspect_ = !deadline.interrupted();
    throw Silence(about_member("no answer in time"));
  }
  if (!request->done) {
    usable();
    fail({.reason = "the connection was lost"}, request->path);
  }
  if (request->reply.status >= Status::unanswered) {
    fail(request->reply, request->path);
  }
  return request->reply;
}

bool Connection::wait_until(const std::function<bool()>& ready, Deadline deadline) {
  const auto over = [&] { return ready() || handle_->state() != Handle::State::connected; };
  while (!over()) {
    if (!posix::wait_readable(handle_->wakeup().descriptor(), deadline)) {
      return over();
    }
    handle_->wakeup().clear();
  }
  return true;
}

/// Throws if the session is beyond use.
bool Connection::usable() {
  const auto state = handle_ ? handle_->state() : Handle::State::connecting;
  if (state == Handle::State::expired) {
    fail({.status = Status::expired}, {});
  }
  if (state == Handle::State::denied) {
    throw Error(Error::Kind::denied, about_member("the user name and password were refused"),
                "dlock authenticates by the digest scheme only");
  }
  return state == Handle::State::connected && !suspect_ && handle_->authenticate();
}

void Connection::dial(const Member& member) {
  member_ = member;
  std::erase(tried_, member.address);
  tried_.push_back(member.address);
  suspect_ = false;
  dialled_ = posix::now();
  if (handle_) {
    handle_->move_to(member.address);
  } else {
    handle_.emplace(member.address, timeout_, digest_);
  }
}

void Connection::find_member(Deadline deadline) {
  Survey survey(hosts_, tried_);
  std::optional<Instant> handshake_due;
  std::vector<pollfd> waits;
  do {
    waits.clear();
    if (handshake_due) {
      handle_->wakeup().clear();
      if (usable()) {
        return;
      }
    }
    Instant due = handshake_due.value_or(Instant{});
    if (posix::now() >= due) {
      if (const auto member = survey.advance()) {
        dial(*member);
        due = handshake_due.emplace(posix::now() + handshake_time(*member));
      } else if (survey.exhausted() && !handshake_due) {
        break;
      } else {
        due = survey.add_waits(waits);
      }
    }
    if (handshake_due) {
      waits.push_back({handle_->wakeup().descriptor(), POLLIN, 0});
    }
    posix::wait(waits, deadline.capped(due));
  } while (!posix::passed(deadline));

  auto failures = survey.failures();
  if (handshake_due) {
    failures.push_back(about_member("no session in time"));
  }
  throw NoAnswer(join(failures, "; "));
}

void Connection::fail(const Reply& reply, const std::string& path) {
  switch (reply.status) {
    case Status::expired:
      end_session();
      throw SessionExpired(about_member("the session has expired"));
    case Status::denied:
      // The server takes any password, and makes another identity of a wrong one.
      throw Error(Error::Kind::denied,
                  about_member(fmt::format("{} for {}: {}",
                                           digest_ ? "wrong password, or no permission"
                                                   : "no permission without a password",
                                           quote(path), reply.reason)),
                  "every contender needs the same user and password, and the rights to read and "
                  "create under the prefix");
    case Status::bad_path:
      throw usage_error(fmt::format("ZooKeeper does not take the path {}", quote(path)),
                        "choose another prefix");
    case Status::refused:
      throw Error(Error::Kind::unavailable,
                  about_member(fmt::format("cannot use {}: {}", quote(path), reply.reason)));
    default:
      suspect_ = true;
      throw NoAnswer(about_member(reply.reason));
  }
}

std::string Connection::about_member(std::string_view problem) const {
  return fmt::format("{}: {}", member_.address.text(), problem);
}

}  // namespace dlock::zookeeper
