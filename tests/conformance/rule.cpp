// Holds a backend to the queue rule over random joins, leaves and removals.

#include <algorithm>
#include <array>
#include <memory>
#include <random>

#include "client.h"

namespace dlock {
namespace {

struct Member {
  std::unique_ptr<Client> client;
  Token ticket;
};

/// The rule, restated over plain limits.
std::size_t expected_holders(const std::vector<Member>& members) {
  std::size_t holders = 0;
  for (int smallest = Claim::no_limit; holders < members.size(); ++holders) {
    smallest = std::min(smallest, members[holders].client->claim.limit);
    if (holders >= static_cast<std::size_t>(smallest)) {
      break;
    }
  }
  return holders;
}

/// What a view leaves unread must not change whom its claim waits for.
std::vector<std::string> blockers_in(std::span<const Entry> view) {
  std::vector<std::string> keys;
  for (const auto& entry : blockers_of(view, view.size() - 1).entries) {
    keys.push_back(entry.key);
  }
  return keys;
}

class RandomHistory : public testing::TestWithParam<unsigned> {
 protected:
  std::size_t pick(std::size_t count) { return random_() % count; }

  void join() {
    constexpr std::array limits{1, Claim::no_limit, Claim::no_limit, 2, 3};
    const bool queues = onlooker_.backend().abilities().queues;
    members_.push_back({std::make_unique<Client>(limits.at(pick(queues ? 5 : 3)))});
    const auto view = members_.back().client->join(name_);
    const bool holds = expected_holders(members_) == members_.size();
    ASSERT_EQ(granted(view), holds);
    if (!queues && !holds) {
      members_.pop_back();
      return;
    }
    ASSERT_GT(view.back().ticket, last_);
    last_ = members_.back().ticket = view.back().ticket;
  }

  void depart() {
    const auto index = pick(members_.size());
    if (pick(2) == 0) {
      // To everyone else, this is what an expiry looks like.
      ASSERT_TRUE(onlooker_.call(&Backend::remove, name_, onlooker_.read(name_).at(index)));
    } else {
      ASSERT_TRUE(members_[index].client->leave().intact);
    }
    members_.erase(members_.begin() + static_cast<std::ptrdiff_t>(index));
  }

  void check() {
    const auto queue = onlooker_.read(name_);
    ASSERT_EQ(queue.size(), members_.size());
    const auto holders = expected_holders(members_);
    ASSERT_EQ(count_holders(queue), holders);
    for (std::size_t index = 0; index < queue.size(); ++index) {
      ASSERT_EQ(queue[index].claim.value().id, members_[index].client->claim.id);
      ASSERT_EQ(queue[index].ticket, members_[index].ticket);
      const auto view = members_[index].client->look(name_);
      ASSERT_EQ(granted(view), index < holders);
      ASSERT_TRUE(index < holders ||
                  blockers_in(view) == blockers_in(std::span(queue).first(index + 1)));
    }
  }

  void step() { members_.empty() || (members_.size() < 8 && pick(5) < 3) ? join() : depart(); }

 private:
  std::mt19937 random_{GetParam()};
  Name name_ = fresh_name();
  Client onlooker_;
  std::vector<Member> members_;
  Token last_;
};

TEST_P(RandomHistory, FollowsTheRule) {
  for (int number = 0; number < 50 && !HasFatalFailure(); ++number) {
    SCOPED_TRACE(testing::Message() << "seed " << GetParam() << ", step " << number);
    step();
    check();
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomHistory, testing::Values(1U, 2U, 3U));

}  // namespace
}  // namespace dlock
