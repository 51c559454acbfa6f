#include <gtest/gtest.h>

#include "backends/redis/majority.h"
#include "backends/redis/resp.h"
#include "backends/redis/script.h"
#include "core/error.h"
#include "net/stream.h"

namespace dlock::redis {
namespace {

TEST(RedisReplies, ComeOutTheSameHoweverTheBytesAreCut) {
  const std::string wire = "*3\r\n:-7\r\n*2\r\n$4\r\na\r\nb\r\n$-1\r\n+OK\r\n-NOSCRIPT none\r\n";
  for (std::size_t cut = 0; cut <= wire.size(); ++cut) {
    ReplyParser parser;
    auto replies = parser.feed(wire.substr(0, cut));
    std::ranges::move(parser.feed(wire.substr(cut)), std::back_inserter(replies));

    ASSERT_EQ(replies.size(), 2);
    EXPECT_EQ(replies[0].at(0).integer(), -7);
    EXPECT_EQ(replies[0].at(1).at(0).text(), "a\r\nb");
    EXPECT_TRUE(replies[0].at(1).at(1).is_nil());
    EXPECT_EQ(replies[0].at(2).text(), "OK");
    EXPECT_TRUE(replies[1].is_error("NOSCRIPT"));
  }
}

TEST(RedisReplies, AreCappedOneByOneAndNotInSum) {
  const std::string megabyte(std::size_t{1} << 20, 'x');
  const auto feed_past_the_cap = [](ReplyParser& parser, const std::string& piece) {
    for (std::size_t fed = 0; fed <= net::max_reply_bytes; fed += piece.size()) {
      parser.feed(piece);
    }
  };
  ReplyParser parser;
  EXPECT_NO_THROW(feed_past_the_cap(parser, format_command({megabyte})));
  parser.feed("$1000000000\r\n");
  EXPECT_THROW(feed_past_the_cap(parser, megabyte), NoAnswer);
}

TEST(RedisKeys, PatternTakesThePrefixLiterallyAndSkipsHelperKeys) {
  EXPECT_EQ(plain_key_pattern("a*[", ""), "a\\*\\[[^{]*");
  EXPECT_EQ(plain_key_pattern("dlock:", "x/*"), "dlock:x%2F%2A*");
}

/// Five servers, of which `having` have one claim and `lacking` do not. The rest are silent.
MergedQueue seen_by(int having, int lacking) {
  MergedQueue merged(5);
  for (int server = 1; server <= having; ++server) {
    merged.add({{.key = "a", .ticket = {1}, .version = server, .expires_in = server * 1s}});
  }
  for (int server = 1; server <= lacking; ++server) {
    merged.add({});
  }
  return merged;
}

TEST(RedisMajority, ShowsTheLatestVersionForAsLongAsAMajorityHasIt) {
  const auto queue = seen_by(4, 1).certain();
  ASSERT_EQ(queue.size(), 1);
  EXPECT_EQ(queue[0].version, 4);
  EXPECT_EQ(queue[0].expires_in, 2s);
}

TEST(RedisMajority, KeepsAClaimThatSilentServersMayHave) {
  EXPECT_TRUE(seen_by(2, 3).settled());
  EXPECT_TRUE(seen_by(2, 3).possible().empty());

  EXPECT_FALSE(seen_by(2, 1).settled());
  EXPECT_TRUE(seen_by(2, 1).certain().empty());
  EXPECT_TRUE(seen_by(1, 2).possible().at(0).in_doubt);
  EXPECT_FALSE(seen_by(3, 0).possible().at(0).in_doubt);
}

TEST(RedisMajority, DropsAClaimInDoubtThatALaterOneConflictsWith) {
  MergedQueue merged(5);
  merged.add({{.key = "released", .ticket = {1}}});
  merged.add({{.key = "holder", .ticket = {2}}});
  merged.add({{.key = "holder", .ticket = {2}}, {.key = "vote"}});
  const auto queue = merged.possible();
  ASSERT_EQ(queue.size(), 1);
  EXPECT_EQ(queue[0].key, "holder");
}

TEST(RedisMajority, DropsAForeignClaimInDoubtOnlyForOneThatIsCertain) {
  const Entry foreign{.key = "foreign:1"};
  const Entry ours{.key = "ours", .ticket = {1}};
  MergedQueue merged(5);
  merged.add({foreign, ours});
  merged.add({ours});
  merged.add({foreign});
  EXPECT_EQ(merged.possible().at(0).key, foreign.key);
  merged.add({ours});
  EXPECT_EQ(merged.possible().at(0).key, ours.key);
}

TEST(RedisMajority, HalfOfAnEvenNumberIsEnoughToDefeatAndNotToCarry) {
  EXPECT_TRUE((Tally{.servers = 4, .ayes = 2, .noes = 2}.defeated()));
  EXPECT_FALSE((Tally{.servers = 4, .ayes = 2, .noes = 1}.settled()));
}

TEST(RedisMajority, KeepsARecordUntilItIsSureThatOnlyAMinorityHasIt) {
  MergedRecord record(5);
  record.add({.kind = Reply::Kind::string, .bytes = MergedRecord::stamped(7, "done")});
  record.add({});
  record.add({});
  EXPECT_FALSE(record.settled());
  EXPECT_EQ(record.text(), "done");

  record.add({});
  EXPECT_TRUE(record.settled());
  EXPECT_EQ(record.text(), std::nullopt);
}

}  // namespace
}  // namespace dlock::redis
