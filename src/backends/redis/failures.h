#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "backends/redis/connection.h"
#include "core/error.h"
#include "core/text.h"

namespace dlock::redis {

/// Why some of several servers gave no answer. That matters only if the others are too few.
class Failures {
 public:
  /// Runs `step`, which concerns one server. False if it failed.
  template <typename Step>
  bool attempt(const Step& step) {
    try {
      step();
      return true;
    } catch (const NoAnswer& failure) {
      causes_.emplace_back(failure.what());
    } catch (const Error& error) {
      causes_.emplace_back(error.what());
      errors_.push_back(error);
    }
    return false;
  }

  void add_silent(const Address& server) {
    causes_.push_back(server.text() + ": no reply in time");
  }

  /// How many failed in a way that trying again will not cure.
  [[nodiscard]] std::size_t count_final() const { return errors_.size(); }

  /// Throws the first Error if there are `decisive` of them, and otherwise NoAnswer.
  [[noreturn]] void raise(const std::string& summary, std::size_t decisive) const {
    if (errors_.size() >= decisive) {
      throw Error(errors_.front());
    }
    throw NoAnswer(causes_.empty() ? summary : summary + ": " + join(causes_, "; "));
  }

 private:
  std::vector<std::string> causes_;
  std::vector<Error> errors_;
};

}  // namespace dlock::redis
