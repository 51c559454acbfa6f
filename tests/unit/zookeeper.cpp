#include <gtest/gtest.h>

#include "backends/zookeeper/layout.h"
#include "backends/zookeeper/lease_dates.h"
#include "backends/zookeeper/probe.h"

namespace dlock::zookeeper {
namespace {

TEST(ZooKeeperKeys, EveryClientsClaimHasASequence) {
  EXPECT_EQ(sequence_of("_c_5e0c-lock-0000000012"), 12);
  EXPECT_EQ(sequence_of("5e0c__lock__0000000013"), 13);
  EXPECT_GE(sequence_of("5e0c-lock--2147483648"), sequence_limit);
  EXPECT_EQ(sequence_of("leases"), std::nullopt);
  EXPECT_EQ(sequence_of("12"), std::nullopt);
}

TEST(ZooKeeperServerStatus, KnowsEachAnswer) {
  using Kind = ServerStatus::Kind;
  const auto status =
      ServerStatus::parse("Zookeeper version: 3.8.0-5a02, built on\nMode: leader\n");
  EXPECT_EQ(status.kind, Kind::serving);
  EXPECT_EQ(status.version, "3.8.0");
  EXPECT_EQ(status.mode, "leader");
  EXPECT_EQ(ServerStatus::parse("Zookeeper version: 3\nMode: read-only\n").kind, Kind::no_quorum);
  EXPECT_EQ(ServerStatus::parse("srvr is not executed because it is not in the whitelist.\n").kind,
            Kind::forbidden);
  EXPECT_EQ(ServerStatus::parse("-ERR unknown command\r\n").kind, Kind::not_zookeeper);
}

Instant confirm(LeaseDates& dates, Millis sent, Millis took, Link link = {Instant{100s}, 8s}) {
  dates.confirm(Instant{sent}, Instant{sent + took}, link);
  return dates.lease()->from;
}

TEST(ZooKeeperLease, CountsARenewalOnlyOnceTheLeaderMustHaveHeardOfIt) {
  LeaseDates dates;
  EXPECT_EQ(confirm(dates, 100'010ms, 10ms), Instant{100s});
  EXPECT_EQ(dates.lease()->renew_at, Instant{101'020ms});
  EXPECT_EQ(confirm(dates, 101'020ms, 10ms), Instant{100s});
  EXPECT_EQ(confirm(dates, 102'030ms, 10ms), Instant{100'010ms});
  EXPECT_EQ(confirm(dates, 103'040ms, 10ms), Instant{101'020ms});
}

TEST(ZooKeeperLease, GainsNothingFromRenewalsInQuickSuccession) {
  LeaseDates dates;
  confirm(dates, 100'010ms, 10ms);
  EXPECT_EQ(confirm(dates, 105s, 10ms), Instant{100'010ms});
  EXPECT_EQ(confirm(dates, 105'100ms, 10ms), Instant{100'010ms});
}

TEST(ZooKeeperLease, CountsAHandshakeAndAStandaloneServersAnswerAtOnce) {
  LeaseDates dates;
  confirm(dates, 100'010ms, 10ms);
  EXPECT_EQ(confirm(dates, 104s, 10ms, {Instant{103s}, 8s}), Instant{103s});
  EXPECT_EQ(confirm(dates, 105s, 10ms, {Instant{103s}, 8s, true}), Instant{105s});
}

}  // namespace
}  // namespace dlock::zookeeper
