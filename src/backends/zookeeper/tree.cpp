#include "backends/zookeeper/tree.h"

namespace dlock::zookeeper {

std::vector<Name> Tree::lock_names() {
  std::vector<Name> names;
  for (const auto& child : await(send().children(layout_.root())).children) {
    if (auto name = layout_.lock_name(child)) {
      names.push_back(std::move(*name));
    }
  }
  return names;
}

void Tree::make_root() {
  // From the root upward, since its ancestors may be there and closed to us.
  std::vector<std::string> missing{layout_.root()};
  while (!missing.empty()) {
    const std::string path = missing.back();
    // Persistent, so that its permissions last.
    if (await(send().create(path, {}, Lifetime::persistent)).status == Status::no_node) {
      missing.push_back(path.substr(0, path.rfind('/')));
    } else {
      missing.pop_back();
    }
  }
}

ServerTime Tree::now() {
  while (!now_) {
    auto stamped = await(send().set(layout_.clock(), {}, any_version));
    if (!stamped.ok()) {
      stamped = await(send().create(layout_.clock(), {}, Lifetime::persistent));
    }
    if (stamped.ok()) {
      now_ = stamped.stat.modified;
    } else if (stamped.status == Status::no_node) {
      make_root();
    }
  }
  return *now_;
}

}  // namespace dlock::zookeeper
