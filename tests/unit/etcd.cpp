#include <gtest/gtest.h>

#include "backends/etcd/frames.h"
#include "backends/etcd/layout.h"
#include "backends/etcd/replies.h"
#include "backends/etcd/verdict.h"
#include "core/error.h"

namespace dlock::etcd {
namespace {

using namespace std::string_literals;

/// A length-delimited protobuf field of under 128 bytes.
std::string field(int tag, const std::string& bytes) {
  return std::string{static_cast<char>(tag << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string header() {
  return field(1, "\x18\x07\x20\x02");  // Revision 7, term 2.
}

TEST(EtcdFrames, ComeOutTheSameHoweverTheBytesAreCut) {
  const std::vector<std::string> sent{"first", "", std::string(300, 'x')};
  const auto wire = frame(sent[0]) + frame(sent[1]) + frame(sent[2]);
  for (std::size_t cut = 0; cut <= wire.size(); ++cut) {
    FrameReader reader;
    std::vector<std::string> received;
    for (const auto& piece : {wire.substr(0, cut), wire.substr(cut)}) {
      reader.append(piece);
      while (auto message = reader.next()) {
        received.push_back(*message);
      }
    }
    EXPECT_EQ(received, sent);
  }
}

TEST(EtcdFrames, AreRefusedByTheirHeaderIfHugeOrCompressed) {
  for (const auto& start : {"\0\x7f\xff\xff\xff"s, "\1\0\0\0\1"s}) {
    FrameReader reader;
    reader.append(start);
    EXPECT_THROW(reader.next(), NoAnswer);
  }
}

TEST(EtcdReplies, GatherTheKeysOfNestedTransactions) {
  const auto read_of = [](const std::string& key) {
    return field(3, field(1, field(2, field(1, key) + "\x10\x05" + field(5, "value"))));
  };
  const auto reply = TxnReply::decode(header() + read_of("a") + field(3, field(4, read_of("b"))));

  EXPECT_EQ(reply.header.revision, 7);
  ASSERT_EQ(reply.keys.size(), 2);
  EXPECT_EQ(reply.keys[1].key, "b");
  EXPECT_EQ(reply.keys[1].created, 5);
  EXPECT_EQ(reply.keys[1].value, "value");
}

TEST(EtcdReplies, AreNoAnswerIfEmptyCutShortOrNestedWithoutEnd) {
  auto deep = header();
  for (int level = 0; level < 10; ++level) {
    deep = field(3, field(4, deep));
  }
  for (const auto& bytes : {""s, header().substr(0, 4), header() + deep}) {
    EXPECT_THROW(TxnReply::decode(bytes), NoAnswer);
  }
}

TEST(EtcdVerdicts, TellApartTheMeaningsOfOneCode) {
  const auto judged = [](int code, const std::string& text) {
    return judge({Status::Code{code}, "etcdserver: " + text});
  };
  EXPECT_EQ(judged(8, "too many requests"), Verdict::turned_away);
  EXPECT_EQ(judged(8, "mvcc: database space exceeded"), Verdict::refused);
  EXPECT_EQ(judged(14, "no leader"), Verdict::turned_away);
  EXPECT_EQ(judged(14, "request timed out"), Verdict::unknown);
  EXPECT_EQ(judged(3, "revision of auth store is old"), Verdict::needs_login);
  EXPECT_EQ(judged(3, "authentication failed, invalid user ID or password"), Verdict::refused);
}

TEST(EtcdLayout, RanksSharersAtTheirPlaceAndSkipsItsAnchor) {
  const std::vector<KeyValue> keys{
      {.key = "/l/outer", .value = std::string(anchor_value), .created = 5},
      {.key = "/l/waiter", .created = 6},
      {.key = "/l/~outer/5/inner", .created = 7},
      {.key = "/l/~outer/5/outer", .created = 7},
  };
  const std::vector expected{&keys[3], &keys[2], &keys[1]};

  EXPECT_EQ(in_order_of_service("/l/", keys), expected);
  EXPECT_EQ(entry_of("/l/", keys[2]).ticket, Token{5});
}

TEST(EtcdLayout, TakesAKeyThatOnlyResemblesASharersForAnotherClients) {
  for (const auto* key : {"/l/~a/05/b", "/l/~a/0/b", "/l/~a/5", "/l/~a/5/b/c", "/l/"}) {
    const auto seat = Seat::of("/l/", key, 9);
    EXPECT_EQ(seat.place_key(), key);
    EXPECT_EQ(seat.ticket, Token{9});
  }
}

}  // namespace
}  // namespace dlock::etcd
