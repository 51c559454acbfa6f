// What dlock stores and hands on. The literals are format version 1: every release must read them.

#include <gtest/gtest.h>

#include <random>

#include "backends/file/queue_format.h"
#include "core/claim.h"
#include "core/held.h"
#include "core/period.h"
#include "core/url.h"
#include "lock/fence.h"

namespace dlock {
namespace {

constexpr std::string_view an_id = "0123456789abcdef0123456700000000";
constexpr std::string_view stored_claim =
    R"({"depth":1,"host":"web1","id":"0123456789abcdef0123456700000000","limit":3,"link":"l",)"
    R"("mark":"broken","marked_by":"a@b","mode":"semaphore","note":"n","owner":"o","pid":7,)"
    R"("program":"p","role":"keeper","signals_on_loss":true,"since":1798858800,"slot":2,)"
    R"("stands_at":42,"ttl_ms":30000,"user":"deploy","v":1})";

std::string replaced(std::string_view from, std::string_view to) {
  std::string text(stored_claim);
  return text.replace(text.find(from), from.size(), to);
}

TEST(Version1, Claim) {
  const Claim claim{*ClaimId::parse(an_id),
                    Mode::semaphore,
                    3,
                    Role::keeper,
                    30s,
                    1,
                    Token{42},
                    true,
                    "o",
                    "n",
                    "l",
                    "p",
                    "deploy",
                    "web1",
                    7,
                    WallTime(1'798'858'800s),
                    2,
                    Mark{Mark::Kind::broken, "a@b"}};
  EXPECT_EQ(Claim::decode(stored_claim), claim);
  EXPECT_EQ(claim.encode(), stored_claim);
}

TEST(Version1, OncePerRecord) {
  EXPECT_EQ(Done::decode("1 2027-01-02 web%201 1798858800"),
            (Done{"2027-01-02", "web 1", WallTime(1'798'858'800s)}));
}

TEST(Version1, FenceFile) {
  EXPECT_EQ(parse_fence("dlock-fence 1               42\n"), Token{42});
  EXPECT_EQ(parse_fence("dlock-fence 1 42\r\n"), Token{42});
  for (const char* damaged :
       {"", "42\n", "dlock-fence 1 4", "dlock-fence 2 42\n", "dlock-fence 1 0\n"}) {
    EXPECT_EQ(parse_fence(damaged), std::nullopt) << damaged;
  }
}

TEST(Version1, QueueFile) {
  const auto header = file::Header::parse("dlock-queue 1 64 31 9" + std::string(42, ' ') + '\n');
  EXPECT_EQ(header.value().length, 31U);
  constexpr std::string_view text = "7 7 0 - {a b}\n9 7 2 boot/5/6 {}\n";
  const auto rows = file::parse_rows(text).value();
  EXPECT_EQ(rows.at(0).claim, "{a b}");
  EXPECT_EQ(rows.at(1).ticket, Token{7});
  EXPECT_EQ(rows.at(1).expiry.value().wall, WallTime(6s));
  EXPECT_EQ(file::format_rows(rows), text);
}

TEST(Version1, HeldList) {
  const auto text = "junk,redis:%2F%2Fdb1/a%2Fb/42/" + std::string(an_id);
  EXPECT_EQ(
      parse_held(text),
      (std::vector<HeldLock>{{"redis://db1", Name("a/b"), Token{42}, *ClaimId::parse(an_id)}}));
}

TEST(Claim, UnsoundOnesAreNotClaims) {
  for (const auto& text :
       {std::string("[]"), std::string(60'000, '['), replaced("\"v\":1", "\"v\":2"),
        replaced("\"limit\":3", "\"limit\":0"), replaced("\"limit\":3", "\"limit\":4294967299"),
        replaced("semaphore", "other"), replaced("\"web1\"", "1"),
        replaced("\"slot\":2", "\"slot\":-1"), replaced("0123", "")}) {
    EXPECT_EQ(Claim::decode(text), std::nullopt) << text.substr(0, 400);
  }
  EXPECT_TRUE(Claim::decode(replaced("\"v\":1", "\"v\":1,\"added_later\":[]")));
}

TEST(Claim, IsKnownToBeSharedOnlyByItsMode) {
  Claim claim{.note = R"(","mode":"shared")", .user = R"(\\"mode":"shared")"};
  EXPECT_FALSE(Claim::is_shared(claim.encode()));
  claim.mode = Mode::shared;
  EXPECT_TRUE(Claim::is_shared(claim.encode()));
}

TEST(ClaimId, VisitsShareAnOrigin) {
  const auto id = *ClaimId::parse(an_id);
  EXPECT_NE(id.next(), id);
  EXPECT_TRUE(id.next().next().same_origin(id));
  EXPECT_FALSE(ClaimId::first(std::string(ClaimId::origin_digits, 'f')).same_origin(id));
}

std::string random_text(std::mt19937& random) {
  static const std::vector<std::string> pieces{"a",  "Z",  "0",  ".", "/",  "%", "%2F", ":",
                                               "@",  ",",  " ",  "?", "&",  "=", "#",   "{",
                                               "\"", "\\", "$(", "é", "鍵", "🔒"};
  std::string text;
  for (auto count = 1 + random() % 12; count > 0; --count) {
    text += pieces[random() % pieces.size()];
  }
  return text;
}

TEST(RoundTrip, RandomTextSurvivesEveryFormat) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const Name name(random_text(random));
    ASSERT_EQ(Name::from_encoded(name.encoded()), name);
    ASSERT_TRUE(name.encoded().starts_with(encoded_prefix(name.text().substr(0, 2))));

    const Url url{"etcd",
                  random_text(random),
                  std::nullopt,
                  {{"::1", 1}, {"b", 0}},
                  "/" + random_text(random) + "x",
                  {{"prefix", random_text(random)}}};
    const auto again = Url::parse(url.without_password());
    ASSERT_EQ(std::tie(again.user, again.password, again.hosts, again.path, again.options),
              std::tie(url.user, url.password, url.hosts, url.path, url.options));

    const std::vector<HeldLock> held(
        2, {url.without_password(), name, Token{1}, *ClaimId::parse(an_id)});
    ASSERT_EQ(parse_held(format_held(held)), held);
    ASSERT_EQ(format_held(held).find_first_of(" \"'\\$&?#={@"), std::string::npos);

    auto claim = Claim::decode(stored_claim).value();
    claim.note = random_text(random) + '\n';
    ASSERT_EQ(Claim::decode(claim.encode()), claim);
    ASSERT_EQ(claim.encode().find('\n'), std::string::npos);
  }
}

}  // namespace
}  // namespace dlock
