#include "backends/etcd/watcher.h"

#include <algorithm>
#include <utility>

#include "posix/clock.h"
#include "posix/wait.h"

namespace dlock::etcd {
namespace {

// A member that ends every stream at once is not asked more often than this.
constexpr auto stream_interval = 250ms;

}  // namespace

bool Watcher::wait(const std::set<std::string>& keys, Revision seen, Deadline deadline) {
  if (!stream_) {
    if (posix::now() < next_stream_at_) {
      posix::sleep_until(deadline.capped(next_stream_at_));
    }
    if (posix::now() < next_stream_at_ || deadline.interrupted()) {
      return false;
    }
    stream_ = client_.open_watch_stream();
    next_stream_at_ = posix::now() + stream_interval;
  }
  if (stream_ && !stream_->status) {
    watch_only(keys);
  }
  for (bool first = true; stream_ && take_replies(); first = false) {
    if (heard_of() > seen) {
      return true;
    }
    if ((!first && posix::passed(deadline)) || !client_.members().listen(deadline)) {
      return false;
    }
  }
  close_stream();
  return true;
}

std::optional<Revision> Watcher::heard_of() const {
  std::optional<Revision> latest;
  for (const auto& [id, watch] : watches_) {
    latest = std::max(latest.value_or(0), watch.quiet_after);
  }
  return latest;
}

void Watcher::watch_only(std::set<std::string> keys) {
  Connection& connection = *client_.members().connection();
  for (auto watch = watches_.begin(); watch != watches_.end();) {
    if (keys.erase(watch->second.key) != 0) {
      ++watch;
    } else {
      connection.send(*stream_, cancel_watch_message(watch->first));
      watch = watches_.erase(watch);
    }
  }
  for (const auto& key : keys) {
    const WatchId id{++watches_made_};
    connection.send(*stream_, start_watch_message(id, key));
    watches_.emplace(id, Watch{key});
  }
}

/// False if the stream or a watch on it has ended.
bool Watcher::take_replies() {
  try {
    while (const auto message = stream_->replies.next()) {
      const auto reply = WatchReply::decode(*message);
      const auto watch = watches_.find(reply.id);
      // The refusal of a new watch, as for an expired token, does not carry the watch's number.
      if (reply.canceled && (watch != watches_.end() || reply.id <= WatchId{0})) {
        return false;
      }
      if (watch != watches_.end()) {
        watch->second.quiet_after = std::max(watch->second.quiet_after, reply.quiet_after);
      }
    }
  } catch (const NoAnswer&) {
    return false;
  }
  return !stream_->status;
}

void Watcher::close_stream() {
  if (const auto stream = std::exchange(stream_, nullptr); stream && !stream->status) {
    client_.members().connection()->cancel(*stream);
  }
  watches_.clear();
}

}  // namespace dlock::etcd
