// Feeds one input to everything that dlock parses. The first byte picks the parser. Besides not
// crashing, whatever is accepted must survive being written and read again.

#include <array>
#include <cstdint>
#include <cstdlib>

#include "backends/etcd/frames.h"
#include "backends/etcd/replies.h"
#include "backends/file/queue_format.h"
#include "backends/redis/resp.h"
#include "backends/redis/script.h"
#include "backends/zookeeper/layout.h"
#include "backends/zookeeper/probe.h"
#include "core/duration.h"
#include "core/error.h"
#include "core/held.h"
#include "core/period.h"
#include "core/text.h"
#include "core/url.h"
#include "lock/fence.h"

namespace dlock {
namespace {

void require(bool holds) {
  if (!holds) {
    std::abort();
  }
}

void url(std::string_view text) {
  const auto parsed = Url::parse(text);
  require(is_printable(parsed.without_password()));
  // Encoding can take a long URL past the limit, which is a refusal and no fault.
  const auto again = Url::parse(parsed.without_password());
  require(!again.password && again.user == parsed.user && again.path == parsed.path &&
          again.hosts == parsed.hosts && again.options == parsed.options);
}

void duration(std::string_view text) {
  const auto span = parse_duration(text, "fuzz");
  require(span >= 0ms && parse_duration(format_duration(span), "fuzz") <= span);
}

void name(std::string_view text) {
  require(is_printable(printable(text)));
  if (const auto decoded = Name::from_encoded(text)) {
    require(decoded->encoded() == text);
  }
  const Name parsed{std::string(text)};
  require(Name::from_encoded(parsed.encoded()) == parsed);
}

void held(std::string_view text) {
  const auto locks = parse_held(text);
  require(parse_held(format_held(locks)) == locks);
}

void claim(std::string_view text) {
  if (const auto decoded = Claim::decode(text)) {
    require(Claim::decode(decoded->encode()) == decoded && !format_time(decoded->since).empty());
  }
}

void record(std::string_view text) {
  if (const auto done = Done::decode(text)) {
    require(Done::decode(done->encode()) == done);
  }
}

void fence(std::string_view text) {
  if (const auto token = parse_fence(text)) {
    require(parse_fence(format_fence(*token)) == token);
  }
}

void queue_file(std::string_view text) {
  if (const auto header = file::Header::parse(text)) {
    require(file::Header::parse(header->text()).value().last == header->last);
  }
  if (const auto rows = file::parse_rows(text)) {
    require(file::parse_rows(file::format_rows(*rows)).value().size() == rows->size());
  }
}

void grpc_frames(std::string_view text) {
  etcd::FrameReader reader;
  std::string framed;
  for (const auto half : {text.substr(0, text.size() / 2), text.substr(text.size() / 2)}) {
    reader.append(half);
    while (const auto message = reader.next()) {
      framed += etcd::frame(*message);
    }
  }
  require(text.starts_with(framed));
}

template <typename Reply>
void etcd_reply(std::string_view text) {
  std::ignore = Reply::decode(text);
}

void redis_replies(std::string_view text) {
  redis::ReplyParser pieces;
  const auto first = pieces.feed(text.substr(0, text.size() / 2)).size();
  const auto second = pieces.feed(text.substr(text.size() / 2)).size();
  require(redis::ReplyParser().feed(text).size() == first + second);
}

void redis_answers(std::string_view text) {
  for (auto& reply : redis::ReplyParser().feed(text)) {
    if (const auto answer = redis::Answer::parse(std::move(reply)); answer.agrees()) {
      std::ignore = redis::parse_entries(answer.result);
    }
  }
}

void zookeeper_texts(std::string_view text) {
  std::ignore = zookeeper::ServerStatus::parse(text);
  std::ignore = zookeeper::StoredClaim::decode(text);
  std::ignore = zookeeper::StoredRecord::decode(text);
  std::ignore = zookeeper::sequence_of(text);
}

constexpr std::array parsers{url,
                             duration,
                             name,
                             held,
                             claim,
                             record,
                             fence,
                             queue_file,
                             grpc_frames,
                             etcd_reply<etcd::TxnReply>,
                             etcd_reply<etcd::LeaseReply>,
                             etcd_reply<etcd::WatchReply>,
                             etcd_reply<etcd::StatusReply>,
                             redis_replies,
                             redis_answers,
                             zookeeper_texts};

}  // namespace
}  // namespace dlock

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) {
    return 0;
  }
  try {
    dlock::parsers.at(data[0] %
                      dlock::parsers.size())({reinterpret_cast<const char*>(data + 1), size - 1});
  } catch (const dlock::Error&) {
    // Refusing is what a parser is for.
  } catch (const dlock::NoAnswer&) {
  }
  return 0;
}
