#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "backends/redis/failures.h"
#include "backends/redis/servers.h"

namespace dlock::redlock {

/// Redlock's nodes, asked side by side.
class Quorum final : public redis::Servers {
 public:
  /// `settings` must outlive it. Throws a usage Error.
  Quorum(const redis::Settings& settings, const Url& url);

  [[nodiscard]] std::size_t size() const override { return members_.size(); }
  [[nodiscard]] const redis::Address& address(std::size_t index) const {
    return members_[index].node.address();
  }

  redis::Answers ask(const redis::Round& round, Deadline deadline) override;
  redis::KeyPage scan(const std::string& pattern, std::string_view cursor,
                      Deadline deadline) override;
  [[nodiscard]] const redis::Node* node_to_listen_on(const redis::LockKeys& keys) const override;
  [[nodiscard]] bool reached() const override;

  /// Sends the batches, on the connections that are open, and waits for nothing.
  void tell(const redis::Round& round);

  /// Throws a usage Error if two nodes have turned out to be one server. It never votes twice.
  void expect_no_twins() const;

 private:
  struct Member {
    Member(redis::Address address, const redis::Settings& settings)
        : node(std::move(address), settings) {}

    redis::Node node;
    bool pending = false;                 // It owes an answer in this round.
    bool responsive = false;              // It has answered since it last failed.
    bool abandoned = false;               // A round has failed for want of its answer.
    std::optional<Instant> silent_since;  // The first request that it has not answered.
    Instant connection_silent_since{};    // The same, on its present connection.
  };

  void start(Member& member, std::vector<redis::Request> batch, Deadline deadline);
  void collect(std::size_t index, const std::vector<redis::Request>& batch,
               redis::Answers& answers);
  void check(const redis::Reply& reply, std::size_t index);
  [[nodiscard]] Instant worth_waiting_until(const redis::Round& round,
                                            const redis::Answers& answers) const;
  void abandon_pending(Deadline deadline);
  [[nodiscard]] std::size_t blocking_minority() const;
  [[nodiscard]] bool is_hopeless(std::size_t answered, std::size_t pending) const;
  [[noreturn]] void give_up() const;

  const redis::Settings& settings_;
  std::deque<Member> members_;
  redis::Failures failures_;  // Of the latest round.
  std::optional<Error> twins_;
};

/// The usage Error for two addresses of one server.
Error twins_error(const redis::Address& one, const redis::Address& other);

}  // namespace dlock::redlock
