#include "backends/redis/servers.h"

namespace dlock::redis {

Request scan_request(const std::string& pattern, std::string_view cursor, int count) {
  return {.words = {"SCAN", std::string(cursor), "MATCH", pattern, "COUNT", std::to_string(count)}};
}

KeyPage parse_scan(const Reply& reply) {
  KeyPage page;
  for (const Reply& key : reply.at(1).array()) {
    page.keys.push_back(key.text());
  }
  if (const auto& cursor = reply.at(0).text(); cursor != "0") {
    page.next = cursor;
  }
  return page;
}

}  // namespace dlock::redis
