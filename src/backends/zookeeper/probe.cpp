#include "backends/zookeeper/probe.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>

#include "core/text.h"
#include "posix/failure.h"

namespace dlock::zookeeper {
namespace {

constexpr std::size_t max_answer_bytes = 4096;

}  // namespace

std::optional<std::string_view> labelled(std::string_view answer, std::string_view label) {
  for (const auto line : split(answer, '\n')) {
    if (line.starts_with(label)) {
      return trim(line.substr(label.size()));
    }
  }
  return std::nullopt;
}

ServerStatus ServerStatus::parse(std::string_view answer) {
  if (answer.starts_with("This ZooKeeper instance is not currently serving")) {
    return {Kind::no_quorum};
  }
  if (answer.starts_with("srvr is not executed")) {
    return {Kind::forbidden};
  }
  const auto version = labelled(answer, "Zookeeper version:");
  const auto mode = labelled(answer, "Mode:");
  if (!version || !mode) {
    return {Kind::not_zookeeper};
  }
  return {*mode == "read-only" ? Kind::no_quorum : Kind::serving,
          printable(version->substr(0, version->find_first_of("-,"))), printable(*mode)};
}

std::optional<std::string> Probe::advance() {
  if (!socket_) {
    socket_ = dialer_.advance();
    if (socket_) {
      // A new socket has room for four bytes, and a failure shows when it is read.
      ::send(socket_.get(), word_.data(), word_.size(), MSG_NOSIGNAL);
    }
    return std::nullopt;
  }
  std::array<char, max_answer_bytes> buffer{};
  while (answer_.size() < max_answer_bytes) {
    const auto got = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (got > 0) {
      answer_.append(buffer.data(), static_cast<std::size_t>(got));
    } else if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
      return std::nullopt;
    } else if (answer_.empty()) {
      throw NoAnswer(
          fmt::format("{}: {}", dialer_.peer(),
                      got == 0 ? "the server closed the connection" : posix::error_text(errno)));
    } else {
      break;
    }
  }
  return answer_;
}

Instant Probe::add_waits(std::vector<pollfd>& waits) const {
  if (!socket_) {
    return dialer_.add_waits(waits);
  }
  waits.push_back({socket_.get(), POLLIN, 0});
  return never;
}

}  // namespace dlock::zookeeper
