#include "backends/file/token_floor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <memory>

namespace dlock::file {
namespace {

constexpr std::size_t counter_size = sizeof(std::int64_t);

std::int64_t microseconds_now() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

}  // namespace

Token draw_token(const Directory& directory, Token previous) {
  const auto file = fmt::format(".tokens-v1-{}", ::geteuid());
  const auto opened = directory.open_or_make(file, 0600);
  directory.require_own(file, opened);
  if (opened.status.st_size < static_cast<off_t>(counter_size)) {
    // Reserved now, since a full disk under a mapping is a SIGBUS.
    if (const int number = ::posix_fallocate(opened.descriptor.get(), 0, counter_size)) {
      throw directory.failure("write", file, number);
    }
  }
  // All of the user's locks share the counter, so it takes no lock that a stopped process could
  // keep.
  void* memory =
      ::mmap(nullptr, counter_size, PROT_READ | PROT_WRITE, MAP_SHARED, opened.descriptor.get(), 0);
  if (memory == MAP_FAILED) {
    throw directory.failure("map", file);
  }
  const std::unique_ptr<void, void (*)(void*)> mapping(
      memory, [](void* address) { ::munmap(address, counter_size); });
  const std::atomic_ref counter(*static_cast<std::int64_t*>(memory));

  const auto floor = std::max(previous.value, microseconds_now());
  std::int64_t last = 0;
  while (std::max(last, floor) < Token::max) {
    if (const auto next = std::max(last, floor) + 1; counter.compare_exchange_weak(last, next)) {
      return {next};
    }
  }
  throw Error(Error::Kind::io,
              fmt::format("the token counter {} is damaged", directory.shown(file)),
              "check the clock, and remove the file");
}

}  // namespace dlock::file
