// What people type: durations, names and URLs.

#include <gtest/gtest.h>

#include <functional>

#include "core/duration.h"
#include "core/error.h"
#include "core/name.h"
#include "core/text.h"
#include "core/url.h"

namespace dlock {
namespace {

/// The cause and remedy of the usage error that `action` throws; empty if it throws none.
std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind == Error::Kind::usage ? error.what() + (" / " + error.remedy) : "";
  }
  return "";
}

TEST(Duration, ReadsWhatPeopleType) {
  const std::vector<std::pair<const char*, Millis>> cases{
      {"30", 30s},      {"1.5", 1500ms}, {".5", 500ms},  {"500ms", 500ms},     {"5M", 5min},
      {"1h30m", 90min}, {"1d", 24h},     {"5min", 5min}, {" 2 hours\r\n", 2h}, {"1h 30m", 90min},
      {"0.0001s", 1ms}, {"0", 0ms},      {"0.5d", 12h}};
  for (const auto& [text, expected] : cases) {
    EXPECT_EQ(parse_duration(text, "--ttl"), expected) << text;
  }
}

TEST(Duration, RefusesTheRestAndNamesTheOption) {
  for (const char* text : {"", "s", "-1", "1,5", "1h30", "30s1h", "1s1s", "1e3", "1..2", ".", "5x",
                           "99999999999999999999d", "3651d"}) {
    EXPECT_TRUE(refusal([&] { parse_duration(text, "--ttl"); }).starts_with("--ttl: ")) << text;
  }
}

TEST(Duration, PrintsAtMostTwoUnits) {
  const std::vector<std::pair<Millis, const char*>> cases{
      {-5s, "0s"},     {500ms, "500ms"}, {1500ms, "1.5s"},    {27400ms, "27s"},
      {200s, "3m20s"}, {2h + 5s, "2h"},  {30h + 1min, "1d6h"}};
  for (const auto& [span, expected] : cases) {
    EXPECT_EQ(format_duration(span), expected);
  }
  EXPECT_EQ(format_time(WallTime(1'798'858'800s)), "2027-01-02T03:00:00Z");
}

TEST(Name, RefusesWhatIsNotPlainText) {
  for (const auto& text :
       std::vector<std::string>{"", std::string(201, 'a'), "a\n", "\x7f", "\xc2\x9b", "\xff",
                                "\xc0\xaf", "\xed\xa0\x80", "\xe2\x82"}) {
    EXPECT_NE(refusal([&] { Name{text}; }), "") << printable(text);
  }
  EXPECT_EQ(Name(std::string(200, 'a')).text().size(), 200U);
}

TEST(Name, HasOneSpellingInStores) {
  EXPECT_EQ(Name("a.b_c:d-E9").encoded(), "a.b_c:d-E9");
  EXPECT_EQ(Name("a/{b} %é").encoded(), "a%2F%7Bb%7D%20%25%C3%A9");
  EXPECT_EQ(Name("..").encoded(), "%2E%2E");
  EXPECT_EQ(Name::from_encoded("%2E"), Name("."));
  for (const char* other_spelling : {"%61", "a%2f", "a/b", "..", "%", "%0A", ""}) {
    EXPECT_EQ(Name::from_encoded(other_spelling), std::nullopt) << other_spelling;
  }
}

TEST(Text, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("é\x1b[2J\xff\xc2\x9b"), "é\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(Url, HasEveryPart) {
  const auto url = Url::parse(" ETCDS://me:p%40ss+w@A.example:1,[::1],b/x%20y/?Ca=/a%26b&\r\n");
  EXPECT_EQ(url.scheme, "etcds");
  EXPECT_EQ(url.user, "me");
  EXPECT_EQ(url.password, "p@ss+w");
  EXPECT_EQ(url.endpoints(9), (std::vector<Endpoint>{{"a.example", 1}, {"::1", 9}, {"b", 9}}));
  EXPECT_EQ(url.path_prefix(), "/x y/");
  EXPECT_EQ(url.option("ca"), "/a&b");
  EXPECT_EQ(url.display(), "etcds://a.example:1,[::1],b/x%20y");
  EXPECT_EQ(url.without_password(), "etcds://me@a.example:1,[::1],b/x%20y?ca=/a%26b");
}

TEST(Url, KeepsAnAtSignInAPathOrPassword) {
  EXPECT_EQ(Url::parse("file:///run/a@b").path, "/run/a@b");
  EXPECT_EQ(Url::parse("redis://:a@b:#c@host").password, "a@b:#c");
  EXPECT_EQ(Url::parse("redis+unix://:pw@/run/r.sock").path, "/run/r.sock");
}

TEST(Url, ErrorsNeverRepeatIt) {
  for (const char* text :
       {"SECRET", "user:SECRET@host", "redis://user:SECRET", "redis://:SECRET/x@host",
        "redis://:SECRET%@host", "redis://:SECRET@", "redis://:SECRET@host:0",
        "redis://:SECRET@a,,b", "redis://:SECRET@::1", "redis://[SECRET", "redis://host?SECRET",
        "redis://h?password=SECRET", "redis://:SECRET@host:65536", "redis://:SECRET@h?a=1&a=2"}) {
    const auto message = refusal([&] {
      const auto url = Url::parse(text);
      url.allow_options({"prefix"});
      std::ignore = url.endpoints(1);
    });
    EXPECT_NE(message, "") << text;
    EXPECT_EQ(lower_case(message).find("secret"), std::string::npos) << message;
  }
}

}  // namespace
}  // namespace dlock
