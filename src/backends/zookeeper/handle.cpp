#include "backends/zookeeper/handle.h"

#include <fmt/core.h>
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "posix/clock.h"
#include "posix/failure.h"
#include "posix/wait.h"

#ifdef __SANITIZE_THREAD__
// zoo_set_servers closes the socket while the library's thread may be reading it. hang_up() opens
// nothing until that thread has noticed, so the number is not reused under it.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_suppressions() {
  return "race:close_zsock\n";
}
#endif

namespace dlock::zookeeper {
namespace {

// For the library's own thread to act; no server is involved.
constexpr auto hang_up_time = 100ms;

Status status_of(int code) {
  switch (code) {
    case ZOK:
      return Status::ok;
    case ZNONODE:
      return Status::no_node;
    case ZNODEEXISTS:
      return Status::node_exists;
    case ZBADVERSION:
      return Status::bad_version;
    case ZNOTEMPTY:
      return Status::not_empty;
    case ZSESSIONEXPIRED:
      return Status::expired;
    case ZNOAUTH:
    case ZAUTHFAILED:
    case ZINVALIDACL:
    case ZSESSIONCLOSEDREQUIRESASLAUTH:
      return Status::denied;
    case ZBADARGUMENTS:
      return Status::bad_path;
    case ZSYSTEMERROR:
    case ZRUNTIMEINCONSISTENCY:
    case ZCONNECTIONLOSS:
    case ZMARSHALLINGERROR:
    case ZOPERATIONTIMEOUT:
    case ZINVALIDSTATE:
    case ZCLOSING:
    case ZSESSIONMOVED:
    case ZTHROTTLEDOP:
      return Status::unanswered;
    default:
      return Status::refused;
  }
}

Handle::State state_of(int state) {
  return state == ZOO_CONNECTED_STATE         ? Handle::State::connected
         : state == ZOO_EXPIRED_SESSION_STATE ? Handle::State::expired
         : state == ZOO_AUTH_FAILED_STATE     ? Handle::State::denied
                                              : Handle::State::connecting;
}

int mode_of(Lifetime lifetime) {
  return lifetime == Lifetime::persistent  ? ZOO_PERSISTENT
         : lifetime == Lifetime::container ? ZOO_CONTAINER
         : lifetime == Lifetime::ephemeral ? ZOO_EPHEMERAL
                                           : ZOO_EPHEMERAL_SEQUENTIAL;
}

int size_of(const std::string& text) {
  return static_cast<int>(text.size());
}

/// The library splits at the last colon, so IPv6 needs no brackets.
std::string server_list(const Endpoint& address) {
  return fmt::format("{}:{}", address.host, address.port);
}

zoo_op_t operation(const Step& step, const ACL_vector* acl) {
  zoo_op_t op{};
  const char* path = step.path.c_str();
  switch (step.kind) {
    case Step::Kind::check:
      zoo_check_op_init(&op, path, step.version);
      break;
    case Step::Kind::create:
      zoo_create_op_init(&op, path, step.data.data(), size_of(step.data), acl,
                         mode_of(step.lifetime), nullptr, 0);
      break;
    case Step::Kind::set:
      zoo_set_op_init(&op, path, step.data.data(), size_of(step.data), step.version, nullptr);
      break;
    case Step::Kind::remove:
      zoo_delete_op_init(&op, path, step.version);
      break;
  }
  return op;
}

/// What the library's threads share with ours.
struct Inbox {
  posix::Wakeup wakeup;
  std::atomic<Handle::State> state = Handle::State::connecting;
  std::atomic<int> granted_ms = 0;
  std::atomic<int> unanswered = 0;
  std::mutex mutex;
  std::vector<std::weak_ptr<Exchange>> watches;  // Under the mutex.

  void add_watch(const std::shared_ptr<Exchange>& exchange) {
    const std::lock_guard lock(mutex);
    std::erase_if(watches, [](const auto& watch) { return watch.expired(); });
    watches.push_back(exchange);
  }

  void notify(std::string_view path) {
    const std::lock_guard lock(mutex);
    for (const auto& watch : watches) {
      if (const auto exchange = watch.lock(); exchange && exchange->path == path) {
        exchange->notified = true;
      }
    }
  }
};

void on_event(zhandle_t* native, int type, int state, const char* path, void* context) {
  auto& inbox = *static_cast<Inbox*>(context);
  if (type != ZOO_SESSION_EVENT) {
    inbox.notify(path);
  } else {
    if (state == ZOO_CONNECTED_STATE) {
      inbox.granted_ms = zoo_recv_timeout(native);
    }
    inbox.state = state_of(state);
  }
  inbox.wakeup.raise();
}

/// The library's share of an exchange, which it gives back by calling one completion once.
struct Pending {
  Inbox& inbox;
  std::shared_ptr<Exchange> exchange;
  std::vector<zoo_op_result_t> results;
};

void complete(int code, const void* context, Reply reply = {}, const Stat* stat = nullptr) {
  const std::unique_ptr<const Pending> pending(static_cast<const Pending*>(context));
  reply.status = status_of(code);
  if (!reply.ok()) {
    reply.reason = fmt::format("{} ({})", zerror(code), code);
    const auto failed = std::ranges::find(pending->results, code, &zoo_op_result_t::err);
    reply.failed_step = static_cast<std::size_t>(failed - pending->results.begin());
  } else if (stat != nullptr) {
    reply.stat = {stat->czxid, ServerTime(Millis(stat->mtime)), stat->version,
                  stat->ephemeralOwner != 0};
  }
  pending->exchange->reply = std::move(reply);
  pending->exchange->done = true;
  // A batch wakes its sender once.
  if (--pending->inbox.unanswered == 0) {
    pending->inbox.wakeup.raise();
  }
}

void on_done(int code, const void* context) {
  complete(code, context);
}

void on_synced(int code, const char* /*path*/, const void* context) {
  complete(code, context);
}

void on_set(int code, const Stat* stat, const void* context) {
  complete(code, context, {}, stat);
}

void on_created(int code, const char* path, const Stat* stat, const void* context) {
  complete(code, context, {.data = code == ZOK ? path : ""}, stat);
}

void on_data(int code, const char* data, int size, const Stat* stat, const void* context) {
  Reply reply;
  if (code == ZOK && size > 0) {
    reply.data.assign(data, static_cast<std::size_t>(size));
  }
  complete(code, context, std::move(reply), stat);
}

void on_children(int code, const String_vector* children, const void* context) {
  Reply reply;
  if (code == ZOK) {
    reply.children.assign(children->data, children->data + children->count);
  }
  complete(code, context, std::move(reply));
}

}  // namespace

struct Handle::Client {
  Inbox inbox;
  zhandle_t* native = nullptr;
  std::string server;
  const ACL_vector* acl = nullptr;

  /// `call` passes a Pending to the library, and returns the library's code.
  template <typename Call>
  Request send(const std::string& path, Call call) {
    auto exchange = std::make_shared<Exchange>();
    exchange->path = path;
    ++inbox.unanswered;
    auto* pending = new Pending{inbox, exchange};
    if (const int code = call(pending); code != ZOK) {
      complete(code, pending);
    }
    return exchange;
  }

  Request sync() {
    return send("/", [&](Pending* pending) { return zoo_async(native, "/", on_synced, pending); });
  }

  /// The library has no call for this. With no servers it closes its socket; woken by a request,
  /// it then fails to connect, and so fails all that it has queued. False if that was not seen,
  /// as when it had just begun to open another socket.
  bool hang_up() {
    zoo_set_servers(native, "");
    const auto last = sync();
    const Deadline deadline{posix::now() + hang_up_time};
    while (!last->done && posix::wait_readable(inbox.wakeup.descriptor(), deadline)) {
      inbox.wakeup.clear();
    }
    auto connected = State::connected;
    inbox.state.compare_exchange_strong(connected, State::connecting);
    return last->done && !last->reply.ok();
  }

  /// zookeeper_close ends the session if there is a connection, and then waits up to 1.5 s.
  void close(bool end_session) {
    while (!end_session && inbox.state != State::expired && !hang_up()) {
      zoo_set_servers(native, server.c_str());
    }
    zookeeper_close(native);
  }
};

Handle::Handle(const Endpoint& address, Millis timeout, std::optional<std::string> digest)
    : client_(std::make_shared<Client>()), digest_(std::move(digest)) {
  client_->server = server_list(address);
  client_->acl = digest_ ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
  zoo_set_debug_level(ZooLogLevel{});
  const posix::AllSignalsBlocked blocked;
  client_->native =
      zookeeper_init(client_->server.c_str(), on_event, static_cast<int>(timeout.count()), nullptr,
                     &client_->inbox, ZOO_NO_LOG_CLIENTENV);
  if (client_->native == nullptr) {
    throw posix::failure("start the ZooKeeper client");
  }
  // Otherwise it calls getaddrinfo for every packet.
  zoo_set_servers_resolution_delay(client_->native, -1);
}

Handle::~Handle() {
  const posix::AllSignalsBlocked blocked;
  try {
    std::thread(&Client::close, client_, end_session_).detach();
  } catch (const std::system_error&) {
    client_->close(false);
  }
}

void Handle::move_to(const Endpoint& address) {
  client_->hang_up();
  client_->server = server_list(address);
  zoo_set_servers(client_->native, client_->server.c_str());
}

bool Handle::authenticate() {
  // The library repeats it on each new connection.
  if (digest_ && !authenticated_) {
    authenticated_ = zoo_add_auth(client_->native, "digest", digest_->data(), size_of(*digest_),
                                  nullptr, nullptr) == ZOK;
  }
  return !digest_ || authenticated_;
}

Handle::State Handle::state() const {
  return client_->inbox.state;
}

Millis Handle::granted_timeout() const {
  return Millis(client_->inbox.granted_ms);
}

const posix::Wakeup& Handle::wakeup() const {
  return client_->inbox.wakeup;
}

Request Handle::create(const std::string& path, const std::string& data, Lifetime lifetime) {
  return client_->send(path, [&](Pending* pending) {
    return zoo_acreate2(client_->native, path.c_str(), data.data(), size_of(data), client_->acl,
                        mode_of(lifetime), on_created, pending);
  });
}

Request Handle::get(const std::string& path) {
  return client_->send(path, [&](Pending* pending) {
    return zoo_aget(client_->native, path.c_str(), 0, on_data, pending);
  });
}

Request Handle::children(const std::string& path) {
  return client_->send(path, [&](Pending* pending) {
    return zoo_aget_children(client_->native, path.c_str(), 0, on_children, pending);
  });
}

Request Handle::set(const std::string& path, const std::string& data, std::int32_t version) {
  return client_->send(path, [&](Pending* pending) {
    return zoo_aset(client_->native, path.c_str(), data.data(), size_of(data), version, on_set,
                    pending);
  });
}

Request Handle::remove(const std::string& path, std::int32_t version) {
  return client_->send(path, [&](Pending* pending) {
    return zoo_adelete(client_->native, path.c_str(), version, on_done, pending);
  });
}

Request Handle::transact(const std::vector<Step>& steps) {
  std::vector<zoo_op_t> operations;
  operations.reserve(steps.size());
  for (const auto& step : steps) {
    operations.push_back(operation(step, client_->acl));
  }
  return client_->send(steps.front().path, [&](Pending* pending) {
    pending->results.resize(steps.size());
    return zoo_amulti(client_->native, static_cast<int>(steps.size()), operations.data(),
                      pending->results.data(), on_done, pending);
  });
}

void Handle::sync() {
  client_->sync();
}

Request Handle::watch_data(const std::string& path) {
  return client_->send(path, [&](Pending* pending) {
    client_->inbox.add_watch(pending->exchange);
    return zoo_aget(client_->native, path.c_str(), 1, on_data, pending);
  });
}

Request Handle::watch_removal(const std::string& path) {
  return client_->send(path, [&](Pending* pending) {
    client_->inbox.add_watch(pending->exchange);
    return zoo_aget_children(client_->native, path.c_str(), 1, on_children, pending);
  });
}

}  // namespace dlock::zookeeper
