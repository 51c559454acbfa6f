// Drives the backend layer on one connection, without starting processes.
//
//   bench_backend pairs URL COUNT            lock and unlock pairs a second
//   bench_backend bare URL COUNT             the same for SET NX PX and DEL on a Redis
//   bench_backend renewals URL COUNT         how many bytes the heap grows over that many renewals
//   bench_backend populate URL COUNT PREFIX  leaves that many locks held for an hour

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <malloc.h>

#include <iostream>

#include "backends/registry.h"
#include "lock/store.h"
#include "posix/clock.h"
#include "posix/random.h"
#include "posix/wait.h"

namespace dlock {
namespace {

template <typename Action>
double per_second(int count, Action action) {
  action();  // It connects.
  const auto start = posix::now();
  for (int round = 0; round < count; ++round) {
    action();
  }
  return count / std::chrono::duration<double>(posix::now() - start).count();
}

class Driver {
 public:
  explicit Driver(const BackendConfig& config) : store_(open_backend(config), config, 30s) {}

  double pairs(int count) {
    return per_second(count, [&] {
      join(Name("bench-pairs"));
      leave();
    });
  }

  double renewals(int count) {
    const auto heap_after = [&](int rounds) {
      per_second(rounds,
                 [&] { store_.ask([](Backend& it, Deadline by) { return it.renew(by); }); });
      return static_cast<double>(::mallinfo2().uordblks);
    };
    join(Name("bench-renewals"));
    const auto warm = heap_after(count / 10);
    const auto growth = heap_after(count) - warm;
    leave();
    return growth;
  }

  double populate(int count, std::string_view prefix) {
    claim_.role = Role::lease;
    claim_.ttl = 1h;
    for (int number = 0; number < count; ++number) {
      const Name name(fmt::format("{}{}", prefix, number));
      join(name);
      store_.ask([&](Backend& it, Deadline by) { return it.detach(name, by); });
    }
    leave();
    return count;
  }

 private:
  void join(const Name& name) {
    View view;
    do {
      if (view.closed_for) {
        posix::sleep_until({posix::now() + *view.closed_for});
      }
      view = store_.ask([&](Backend& it, Deadline by) { return it.join(name, claim_, by); });
    } while (view.closed_for);
    if (view.queue.size() != 1) {
      throw std::runtime_error("the lock was not granted");
    }
  }

  void leave() {
    store_.leave(store_.deadline());
    claim_.id = claim_.id.next();
  }

  Store store_;
  Claim claim_{.id = ClaimId::first(posix::random_hex(ClaimId::origin_digits)),
               .ttl = 30s,
               .user = "bench",
               .host = "bench",
               .since = posix::wall_now()};
};

double bare_pairs(const Endpoint& server, int count) {
  const std::unique_ptr<redisContext, void (*)(redisContext*)> redis(
      redisConnect(server.host.c_str(), server.port), redisFree);
  return per_second(count, [&] {
    for (const char* command : {"SET bench-bare holder NX PX 30000", "DEL bench-bare"}) {
      void* reply = redisCommand(redis.get(), command);
      if (reply == nullptr) {
        throw std::runtime_error(redis->errstr);
      }
      freeReplyObject(reply);
    }
  });
}

double measure(const std::vector<std::string>& words) {
  const auto& what = words.at(1);
  const BackendConfig config{Url::parse(words.at(2))};
  const int count = std::stoi(words.at(3));
  if (what == "bare") {
    return bare_pairs(config.url.hosts.at(0), count);
  }
  Driver driver(config);
  return what == "pairs"      ? driver.pairs(count)
         : what == "renewals" ? driver.renewals(count)
                              : driver.populate(count, words.at(4));
}

}  // namespace
}  // namespace dlock

int main(int argc, char** argv) {
  try {
    std::cout << dlock::measure({argv, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_backend: " << error.what() << '\n';
    return 1;
  }
}
