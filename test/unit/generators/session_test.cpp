#include "core/generators/session.h"

#include "generators/fake_server.h"

namespace idgen {
namespace {

class OneSession : public testing::Test {
 protected:
  UnixMs next_time() { return server.next_time(session, Ordering::backend); }

  void make_an_id_at(UnixMs wall) {
    server.set_clock(wall);
    const Now now = server.read_clock(session);
    good(session.ordered.v7.next(now, server.random));
    good(session.ordered.ulid.next(now, server.random));
    good(session.shifted.next(now, server.random));
    good(session.v6.next(now, server.random));
  }

  FakeServer server;
  Session session{};
};

TEST_F(OneSession, StaysAheadAfterAJumpUntilAReset) {
  make_an_id_at(kToday + kHour);
  make_an_id_at(kToday);
  EXPECT_EQ(session.ordered.time(), kToday + kHour);
  EXPECT_EQ(server.warnings, 1);

  server.reset();
  make_an_id_at(kToday);
  EXPECT_EQ(session.ordered.time(), kToday);
  EXPECT_EQ(session.shifted.time(), kToday);
  EXPECT_EQ(session.v6.time(), kToday);
  EXPECT_EQ(server.warnings, 1);
}

TEST_F(OneSession, ObeysAResetHoweverLongItWasIdle) {
  make_an_id_at(kToday + 100 * kHour);
  server.set_clock(kToday);
  server.reset();
  server.clocks.pass(50 * kHour);
  EXPECT_EQ(next_time(), kToday + 50 * kHour);
}

TEST_F(OneSession, AResetOnASoundClockDoesNotCoverALaterStepBack) {
  make_an_id_at(kToday);
  server.reset();
  server.set_clock(kToday - kHour);
  EXPECT_EQ(next_time(), kToday);
}

TEST_F(OneSession, AResetDoesNotCoverALaterJump) {
  server.reset();
  make_an_id_at(kToday + kHour);
  server.set_clock(kToday);
  EXPECT_EQ(next_time(), kToday + kHour);
}

TEST_F(OneSession, ForgetsOnlyMoreThanBorrowingCouldExplain) {
  make_an_id_at(kToday + kMaxBorrow);
  server.set_clock(kToday);
  server.reset();
  server.set_clock(kToday - kHour);
  EXPECT_EQ(next_time(), kToday + kMaxBorrow);

  server.set_clock(kToday - Millis{1});
  server.reset();
  EXPECT_EQ(next_time(), kToday - Millis{1});
}

TEST_F(OneSession, NeedsSharedMemoryOnlyWhileTheClockIsFarBehind) {
  make_an_id_at(kToday);
  make_an_id_at(kToday + kHour);
  make_an_id_at(kToday + kHour - kMaxBorrow);
  EXPECT_EQ(server.looks, 0);
  make_an_id_at(kToday);
  EXPECT_EQ(server.looks, 1);

  look_for_reset(session, kToday, []() -> const LastReset* { return nullptr; });
  EXPECT_EQ(session.ordered.time(), kToday + kHour);
}

}  // namespace
}  // namespace idgen
