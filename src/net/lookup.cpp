#include "net/lookup.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <optional>
#include <thread>

#include "core/error.h"
#include "core/text.h"
#include "posix/failure.h"
#include "posix/thread.h"

namespace dlock::net {
namespace {

template <typename Socket>
Address address_from(const Socket* socket, socklen_t size = sizeof(Socket)) {
  Address address{.size = size};
  std::memcpy(&address.storage, socket, size);
  return address;
}

std::optional<Address> literal(const Endpoint& endpoint) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
  if (::inet_pton(AF_INET, endpoint.host.c_str(), &four.sin_addr) == 1) {
    return address_from(&four);
  }
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
  if (::inet_pton(AF_INET6, endpoint.host.c_str(), &six.sin6_addr) == 1) {
    return address_from(&six);
  }
  return std::nullopt;
}

}  // namespace

/// Written by one thread until `done`, and only read after that.
struct Lookup::Result {
  std::vector<Address> addresses;
  std::string failure;
  std::atomic<bool> done = false;
  std::optional<posix::Wakeup> wakeup;

  void resolve(const Endpoint& endpoint) {
    const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const int status =
        ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
    if (status == 0) {
      for (const auto* one = found; one != nullptr; one = one->ai_next) {
        addresses.push_back(address_from(one->ai_addr, one->ai_addrlen));
      }
      ::freeaddrinfo(found);
    } else {
      failure = fmt::format("cannot resolve {}: {}", endpoint.host, ::gai_strerror(status));
    }
    done = true;
    wakeup->raise();
  }

  static std::shared_ptr<Result> start(const Endpoint& endpoint) {
    auto result = std::make_shared<Result>();
    result->wakeup.emplace();
    const posix::AllSignalsBlocked blocked;
    try {
      // getaddrinfo cannot be given a deadline, so the thread is left to end by itself.
      std::thread([result, endpoint] { result->resolve(endpoint); }).detach();
    } catch (const std::system_error& error) {
      throw posix::failure("start a thread to look up a name", error.code().value());
    }
    return result;
  }
};

Address Address::of_unix_socket(const std::string& path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.size() >= sizeof local.sun_path) {
    throw usage_error(fmt::format("the socket path {} is too long", quote(path)),
                      fmt::format("use at most {} bytes", sizeof local.sun_path - 1));
  }
  path.copy(local.sun_path, path.size());
  return address_from(&local);
}

Endpoint Address::numeric() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&storage), size, host.data(), host.size(),
                port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), parse_integer<std::uint16_t>(port.data()).value_or(0)};
}

Lookup::Lookup(const Endpoint& endpoint) {
  if (const auto address = literal(endpoint)) {
    result_ = std::make_shared<Result>();
    result_->addresses = {*address};
    result_->done = true;
    return;
  }
  struct Known {
    std::shared_ptr<Result> last_good;
    std::shared_ptr<Result> latest;
  };
  static std::map<std::string, Known> names;
  auto& known = names[endpoint.text()];
  if (known.latest && known.latest->done) {
    if (!known.latest->addresses.empty()) {
      known.last_good = known.latest;
    }
    known.latest.reset();
  }
  // One thread for a name at a time, however long the name server takes.
  if (!known.latest) {
    known.latest = Result::start(endpoint);
  }
  result_ = known.last_good ? known.last_good : known.latest;
}

bool Lookup::done() const {
  return result_->done;
}

int Lookup::descriptor() const {
  return result_->wakeup->descriptor();
}

std::vector<Address> Lookup::addresses() const {
  if (result_->addresses.empty()) {
    throw NoAnswer(result_->failure);
  }
  return result_->addresses;
}

}  // namespace dlock::net
