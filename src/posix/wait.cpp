#include "posix/wait.h"

#include <algorithm>
#include <vector>

#include "posix/clock.h"
#include "posix/failure.h"

namespace dlock::posix {
namespace {

bool any_ready(std::span<const pollfd> descriptors) {
  return std::ranges::any_of(descriptors, [](const pollfd& one) { return one.revents != 0; });
}

}  // namespace

bool wait(std::span<pollfd> descriptors, Deadline deadline) {
  std::vector<pollfd> all;
  while (!deadline.interrupted()) {
    all.assign(descriptors.begin(), descriptors.end());
    if (deadline.interrupt != nullptr) {
      for (const int descriptor : deadline.interrupt->descriptors()) {
        all.push_back({descriptor, POLLIN, 0});
      }
    }
    const auto left = to_timespec(std::max(deadline.at - now(), BootClock::duration::zero()));
    if (::ppoll(all.data(), all.size(), deadline.at == never ? nullptr : &left, nullptr) < 0) {
      if (errno == EINTR) {
        continue;
      }
      throw failure("wait");
    }
    std::copy_n(all.begin(), descriptors.size(), descriptors.begin());
    if (deadline.interrupt != nullptr && any_ready(std::span(all).subspan(descriptors.size()))) {
      deadline.interrupt->attend();
    }
    if (any_ready(descriptors)) {
      return true;
    }
    if (now() >= deadline.at) {
      break;
    }
  }
  return false;
}

bool wait_readable(int descriptor, Deadline deadline) {
  pollfd one{descriptor, POLLIN, 0};
  return wait({&one, 1}, deadline);
}

void sleep_until(Deadline deadline) {
  wait({}, deadline);
}

bool passed(Deadline deadline) {
  return deadline.interrupted() || now() >= deadline.at;
}

}  // namespace dlock::posix
