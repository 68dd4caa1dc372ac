#include "core/generators/cluster.h"

#include "generators/fake_server.h"

namespace idgen {
namespace {

class TwoSessions : public testing::Test {
 protected:
  UnixMs next_time(Session& session) { return server.next_time(session, Ordering::cluster); }

  // Session `a` makes an ID while the clock is an hour ahead, and the clock is put right.
  void jump_and_return() {
    server.set_clock(kToday + kHour);
    next_time(a);
    server.set_clock(kToday);
  }

  void before_the_next_lock(const std::function<void()>& action) {
    server.cluster.lock.meanwhile = [action, done = false]() mutable {
      if (!std::exchange(done, true)) action();
    };
  }

  FakeServer server;
  Session a{};
  Session b{};
};

TEST_F(TwoSessions, AFloodBorrowsOneSecondThenWaits) {
  constexpr int kStampsPerMs = 4096;
  Millis most{0};
  for (int n = 0; n < 1250 * kStampsPerMs; ++n) {
    const Id128 id = good(server.next(n % 2 == 0 ? a : b, &OrderedStreams::v7, Ordering::cluster));
    most = std::max(most, ulid_time(id) - server.clocks.wall);
  }
  EXPECT_EQ(most, kMaxBorrow);
  EXPECT_EQ(server.waited, 3 * kMinAdvance);
}

TEST_F(TwoSessions, OneThatRanAheadAloneWaitsBeforeItLeadsTheOthers) {
  a.ordered.ulid = {UlidFormat::first_id(count(kToday + 5 * kMaxBorrow)), true};
  EXPECT_EQ(next_time(a), kToday + 5 * kMaxBorrow);
  EXPECT_EQ(server.waited, 4 * kMaxBorrow);
}

TEST_F(TwoSessions, NoneWaitsForAClockThatSteppedBack) {
  server.next_time(a, Ordering::backend);
  server.set_clock(kToday - kHour);
  EXPECT_EQ(next_time(a), kToday);
  EXPECT_EQ(next_time(b), kToday);
  EXPECT_EQ(server.waited, Millis{0});
}

TEST_F(TwoSessions, AResetReachesOneThatNeverSawTheJump) {
  jump_and_return();
  EXPECT_EQ(next_time(b), kToday + kHour);
  server.set_clock(kToday);
  server.reset();
  EXPECT_EQ(server.next_time(b, Ordering::backend), kToday);
  EXPECT_EQ(next_time(a), kToday);
  EXPECT_EQ(shared_streams(server.cluster).time(), kToday);
}

TEST_F(TwoSessions, AnOldResetDoesNotCoverAnEpisodeJoinedLater) {
  next_time(b);
  server.set_clock(kToday);
  server.reset();
  jump_and_return();
  EXPECT_EQ(next_time(b), kToday + kHour);
  EXPECT_GE(server.next_time(b, Ordering::backend), kToday + kHour);
}

TEST_F(TwoSessions, AResetBetweenTheReadingAndTheLockIsNotUndone) {
  jump_and_return();
  before_the_next_lock([&] { server.reset(); });
  EXPECT_EQ(next_time(a), kToday);
  EXPECT_EQ(next_time(b), kToday);
}

TEST_F(TwoSessions, ASessionThatAResetOvertookLeavesTheHorizonAlone) {
  jump_and_return();
  const Now now = server.read_clock(a);
  server.reset();
  try_in_cluster(server.cluster, a, &OrderedStreams::v7, now, server.clocks.steady(),
                 server.random);
  EXPECT_EQ(server.cluster.horizon.until, kToday + kMaxBorrow);
}

TEST_F(TwoSessions, AResetOnASoundClockKeepsBorrowedTime) {
  a.ordered.ulid = {UlidFormat::first_id(count(kToday + kMaxBorrow)), true};
  next_time(a);
  server.reset();
  EXPECT_EQ(next_time(b), kToday + kMaxBorrow);
}

TEST_F(TwoSessions, ALeadIsAnErrorOnlyIfASecondReadingShowsIt) {
  server.max_lead = Millis{10};
  before_the_next_lock([&] {
    server.clocks.pass(kHour);
    next_time(b);
  });
  EXPECT_EQ(next_time(a), kToday + kHour);

  server.set_clock(kToday);
  EXPECT_EQ(server.next(a, &OrderedStreams::ulid, Ordering::cluster).error.fault,
            Fault::clock_lead);
}

}  // namespace
}  // namespace idgen
