#include "core/held.h"

#include <fmt/core.h>

#include "core/text.h"

namespace dlock {

std::vector<HeldLock> parse_held(std::string_view text) {
  std::vector<HeldLock> locks;
  for (const auto entry : split(trim(text), ',')) {
    const auto fields = split(entry, '/');
    if (fields.size() != 4) {
      continue;
    }
    auto backend = percent_decode(fields[0]);
    auto name = Name::from_encoded(fields[1]);
    const auto token = Token::parse(fields[2]);
    auto id = ClaimId::parse(fields[3]);
    if (backend && name && token && id) {
      locks.push_back({std::move(*backend), std::move(*name), *token, std::move(*id)});
    }
  }
  return locks;
}

std::string format_held(const std::vector<HeldLock>& locks) {
  std::vector<std::string> entries;
  entries.reserve(locks.size());
  for (const auto& lock : locks) {
    entries.push_back(fmt::format("{}/{}/{}/{}", percent_encode(lock.backend), lock.name.encoded(),
                                  lock.token.value, lock.id.text()));
  }
  return join(entries, ",");
}

}  // namespace dlock
