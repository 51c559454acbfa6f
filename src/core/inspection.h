#pragma once

#include <optional>
#include <string>
#include <vector>

namespace dlock {

/// What `dlock doctor` learns from a store.
struct Inspection {
  enum class LockClass { one_host, efficiency, correctness };

  struct Member {
    std::string address;
    std::string role;  // The store's own word, such as "leader" or "replica"; or "unreachable".
  };

  struct Finding {
    enum class Level {
      risk,     // A setting that can lose a lock.
      unknown,  // The store would not say.
      note,     // Inherent in this kind of store.
    };

    Level level;
    std::string id;  // Stable, for scripts: "eviction".
    std::string message;
    std::string remedy;
  };

  LockClass lock_class = LockClass::efficiency;
  std::optional<std::string> version;
  std::vector<Member> members;
  std::vector<Finding> findings;
};

}  // namespace dlock
