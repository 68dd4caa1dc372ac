#include "core/snowflake/taken_slots.h"

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

class TwoDatabases : public testing::Test {
 protected:
  TwoDatabases() { b.server = a.server; }

  static int64_t id(FakeDatabase& db) { return db.next(layout("js53"), NodeId{1}); }
  static UnixMs time(FakeDatabase& db) { return good(layout("js53").decode(id(db))).time; }

  FakeDatabase a;
  FakeDatabase b;
};

TEST_F(TwoDatabases, TakeTurnsWithinATick) {
  const int64_t first = id(a);
  EXPECT_EQ(id(b), first + 1);
  EXPECT_EQ(id(a), first + 2);
}

TEST_F(TwoDatabases, OneThatLeadsIsInNobodysWayAndIsNotRepeated) {
  a.lease().raise(kToday + Millis{50'000}, Standby::ignore);
  const int64_t ahead = id(a);
  for (int ms = 0; ms <= 50'000; ++ms, b.clocks.pass(Millis{1})) ASSERT_EQ(time(b), b.clocks.wall);
  EXPECT_EQ(id(b), ahead + 1);
}

TEST_F(TwoDatabases, OneThatIsALapAheadLeavesTheEntryToTheNearOne) {
  const int64_t first = id(b);
  a.lease().raise(kToday + TakenSlots::kRing - Millis{1}, Standby::ignore);
  EXPECT_EQ(time(a), kToday + TakenSlots::kRing);
  FakeDatabase c;
  c.server = a.server;
  EXPECT_EQ(id(c), first + 1);
}

TEST_F(TwoDatabases, WhatAJumpLeftBehindIsOverwritten) {
  a.clocks.wall += 1000 * TakenSlots::kRing;
  id(a);
  FakeDatabase c;
  c.server = a.server;
  const int64_t first = id(b);
  EXPECT_EQ(id(c), first + 1);
  EXPECT_EQ(time(c), kToday);
}

TEST_F(TwoDatabases, ACallerThatWaitedALapDoesNotUseItsOldReading) {
  const int64_t first = id(a);
  b.store.during_flush = [&, done = false]() mutable {
    if (std::exchange(done, true)) return;
    a.clocks.pass(TakenSlots::kRing);
    b.clocks = a.clocks;
    id(a);
  };
  EXPECT_GT(id(b), first);
}

TEST_F(TwoDatabases, StayApartWhenTheClockStepsBack) {
  id(a);
  id(b);
  a.clocks.wall = b.clocks.wall = kToday - kHour;
  for (int n = 0; n < 1000; ++n) {
    const int64_t first = id(a);
    ASSERT_GT(id(b), first);
  }
}

}  // namespace
}  // namespace idgen
