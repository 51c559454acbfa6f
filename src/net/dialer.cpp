#include "net/dialer.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "core/text.h"
#include "posix/clock.h"
#include "posix/failure.h"

namespace dlock::net {
namespace {

// RFC 8305's delay between connection attempts.
constexpr auto head_start = 250ms;

}  // namespace

Dialer::Dialer(const Endpoint& peer) : peer_(peer.text()), lookup_(peer) {}

Dialer::Dialer(const std::string& unix_socket)
    : peer_(printable(unix_socket)), untried_{Address::of_unix_socket(unix_socket)} {}

posix::Fd Dialer::advance() {
  if (lookup_) {
    if (!lookup_->done()) {
      return {};
    }
    untried_ = lookup_->addresses();
    lookup_.reset();
  }
  while (true) {
    if (auto socket = take_connected()) {
      attempts_.clear();
      return socket;
    }
    if (untried_.empty() || (!attempts_.empty() && posix::now() < next_start_)) {
      break;
    }
    start_next();
  }
  if (attempts_.empty()) {
    throw NoAnswer(fmt::format("{}: {}", peer_, posix::error_text(last_error_)));
  }
  return {};
}

Instant Dialer::add_waits(std::vector<pollfd>& waits) const {
  if (lookup_ && !lookup_->done()) {
    waits.push_back({lookup_->descriptor(), POLLIN, 0});
    return never;
  }
  for (const auto& attempt : attempts_) {
    waits.push_back({attempt.get(), POLLOUT, 0});
  }
  return attempts_.empty() ? Instant{} : untried_.empty() ? never : next_start_;
}

void Dialer::start_next() {
  const Address address = untried_.front();
  untried_.erase(untried_.begin());
  next_start_ = posix::now() + head_start;
  const int family = address.storage.ss_family;
  posix::Fd socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) {
    if (errno != EAFNOSUPPORT) {
      throw posix::failure("open a socket");
    }
    last_error_ = errno;
    return;
  }
  if (const int on = 1; family != AF_UNIX) {
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  const auto* target = reinterpret_cast<const sockaddr*>(&address.storage);
  if (::connect(socket.get(), target, address.size) == 0 || errno == EINPROGRESS) {
    attempts_.push_back(std::move(socket));
    return;
  }
  last_error_ = errno;
  if (last_error_ == EACCES && family == AF_UNIX) {
    throw posix::failure("connect to " + peer_, last_error_);
  }
}

posix::Fd Dialer::take_connected() {
  for (auto attempt = attempts_.begin(); attempt != attempts_.end();) {
    pollfd state{attempt->get(), POLLOUT, 0};
    if (::poll(&state, 1, 0) <= 0) {
      ++attempt;
      continue;
    }
    if (state.revents == POLLOUT) {
      return std::move(*attempt);
    }
    socklen_t size = sizeof last_error_;
    ::getsockopt(attempt->get(), SOL_SOCKET, SO_ERROR, &last_error_, &size);
    last_error_ = last_error_ == 0 ? ECONNRESET : last_error_;
    attempt = attempts_.erase(attempt);
  }
  return {};
}

}  // namespace dlock::net
