#include "core/snowflake/lease.h"

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

class Leases : public testing::Test, public FakeDatabase {
 protected:
  int64_t id(const char* name = "js53", Standby standby = Standby::ignore) {
    return next(layout(name), NodeId{1}, standby);
  }
  UnixMs time(const char* name = "js53") { return good(layout(name).decode(id(name))).time; }

  void slow_disk(Millis flush) {
    store.during_flush = [this, flush] { clocks.pass(flush); };
  }

  // An ID each millisecond, beside a WAL writer that flushes at this interval.
  void write_steadily(int seconds, int wal_writer_ms) {
    for (int ms = 1; ms <= seconds * 1000; ++ms, clocks.pass(Millis{1})) {
      if (ms % wal_writer_ms == 0) store.on_disk = std::max(store.on_disk, store.wanted);
      id();
    }
  }
};

TEST_F(Leases, SteadyWritersFlushOnlyOnce) {
  write_steadily(10, 200);
  EXPECT_EQ(store.flushes, 1);
  EXPECT_LT(store.writes, 40);
  EXPECT_EQ(waited, Millis{0});
}

TEST_F(Leases, WithNoWalWriterOneCallerFlushesWhileOthersGoOn) {
  id();
  bool flushing = false;
  store.during_flush = [&] {
    ASSERT_FALSE(std::exchange(flushing, true));
    for (int ms = 0; ms < 200; ++ms, clocks.pass(Millis{1})) id();
    flushing = false;
  };
  write_steadily(10, 1'000'000);
  EXPECT_GT(store.flushes, 10);
}

TEST_F(Leases, AnIdleDatabaseFlushesOnceForEachId) {
  for (int n = 0; n < 10; ++n, clocks.pass(2 * kMaxBorrow)) EXPECT_EQ(time(), clocks.wall);
  EXPECT_EQ(store.flushes, 10);
}

TEST_F(Leases, AFlushThatOutlastsTheRowCostsOnlyAFewMore) {
  for (const auto& [flush, most] : {std::pair{1050, 2}, {5000, 3}, {50'000, 5}}) {
    crash();
    clocks.pass(kHour);
    store.flushes = 0;
    slow_disk(Millis{flush});
    for (int n = 0; n < 1000; ++n) id();
    EXPECT_EQ(store.flushes, most);
  }
}

TEST_F(Leases, OneOutageLengthensTheRowLittleAndBriefly) {
  slow_disk(kHour);
  id();
  slow_disk(Millis{0});
  id();
  EXPECT_LE(store.read().until, clocks.wall + Millis{3400});
  write_steadily(15, 200);
  EXPECT_LE(store.read().until, clocks.wall + kMaxBorrow);
}

TEST_F(Leases, ALostRowIsOnDiskAgainBeforeTheNextId) {
  id();
  store.log.emplace_back();
  store.on_disk = store.end();
  lease().sync();
  const int64_t last = id();
  crash();
  clocks.wall -= kHour;
  EXPECT_GT(id(), last);
}

TEST_F(Leases, CarriesOnAfterACrashWithoutWaiting) {
  const int64_t last = id();
  crash();
  clocks.wall -= kHour;
  EXPECT_GT(id(), last);
  id();
  EXPECT_EQ(waited, Millis{0});
  EXPECT_EQ(clock_warnings, 1);
}

TEST_F(Leases, ALowerNodeDoesNotReuseALongTickAfterACrash) {
  const Layout format = layout("js53, sequence=4, tick=300ms");
  for (int count = 1; count < 80; ++count) {
    int64_t last = 0;
    for (int n = 0; n < count; ++n) last = next(format, NodeId{5});
    crash();
    ASSERT_GT(next(format, NodeId{1}), last);
  }
}

TEST_F(Leases, PacesAFloodAtTheLayoutsRateOnASlowClock) {
  slow_disk(Millis{20});
  id();
  clocks.wall -= kHour;
  const SteadyMs start = clocks.steady();
  for (int n = 0; n < 5 * 256'000; ++n) id();
  EXPECT_GE(clocks.steady() - start, Millis{4000 - 20});
  EXPECT_LE(clocks.steady() - start, Millis{4000} + kMinAdvance + Millis{20});
}

TEST_F(Leases, AnIdleStreamCannotBorrowAStepBack) {
  id();
  clocks.wall -= kHour;
  for (int n = 0; n < 10'000; ++n) id("js53, sequence=1");
  EXPECT_GT(waited, Millis{3500});
}

TEST_F(Leases, ASessionThatWaitsForAStandbyUsesOnlyWhatItHas) {
  id();
  const int64_t seen = id("js53", Standby::wait);
  clocks.pass(2 * kMaxBorrow);
  id();
  store.during_standby_wait = [] { throw std::runtime_error{"cancelled"}; };
  EXPECT_THROW(id("js53", Standby::wait), std::runtime_error);
  start_from(store.on_standby);
  clocks.wall -= kHour;
  EXPECT_GT(id(), seen);
}

TEST_F(Leases, ARestoreRaisesItForGoodAndIsNotBlamedOnTheClock) {
  id();
  lease().raise(kToday + kHour, Standby::wait);
  start_from(store.on_standby);
  EXPECT_GT(time(), kToday + kHour);
  EXPECT_EQ(clock_warnings, 0);
}

TEST_F(Leases, ARestoreOfALowerLeaseLowersNothingAndStillRaisesIdleStreams) {
  id();
  const UnixMs before = store.read().until;
  clocks.wall -= kHour;
  lease().raise(kToday + Millis{500}, Standby::ignore);
  EXPECT_EQ(store.read().until, before);
  EXPECT_GT(time("twitter"), kToday + Millis{500});
}

TEST_F(Leases, ARenewalDoesNotOverwriteARestore) {
  store.during_flush = [&, done = false]() mutable {
    if (!std::exchange(done, true)) lease().raise(kToday + kHour, Standby::ignore);
  };
  id();
  crash();
  EXPECT_GT(time(), kToday + kHour);
}

TEST_F(Leases, AnOldDumpCountsOnlyWhileTheRowHasNoLease) {
  store.old_dump = kToday + kHour;
  EXPECT_GT(time(), kToday + kHour);
  store.old_dump += kHour;
  crash();
  EXPECT_LT(time(), store.old_dump);
}

TEST_F(Leases, AnOldDumpCountsInAnExtensionThatWasCreatedAgain) {
  id();
  store.log.emplace_back();
  store.old_dump = kToday + kHour;
  lease().sync();
  EXPECT_GT(time(), kToday + kHour);
}

TEST_F(Leases, ResetUndoesAJumpAndNothingElse) {
  const int64_t before = id();
  lease().reset();
  EXPECT_EQ(id(), before + 1);

  clocks.wall += 9000 * kHour;
  id();
  clocks.wall = kToday + Millis{1};
  lease().reset();
  crash();
  EXPECT_EQ(time(), clocks.wall + kMaxBorrow);
  EXPECT_EQ(clock_warnings, 0);
}

TEST_F(Leases, AFlushThatEndsAfterAResetCountsForNothing) {
  clocks.wall += kHour;
  id();
  clocks.pass(2 * kMaxBorrow);
  store.during_flush = [&, done = false]() mutable {
    if (std::exchange(done, true)) return;
    clocks.wall = kToday;
    lease().reset();
  };
  good(lease().renew(open(layout("js53"), NodeId{1}), clocks.now().time, Standby::ignore));
  clocks.pass(2 * kMaxBorrow);
  const int64_t last = id();
  crash();
  clocks.wall -= kHour;
  EXPECT_GT(id(), last);
}

TEST_F(Leases, AResetThatCannotWriteChangesNothing) {
  clocks.wall += kHour;
  const int64_t last = id();
  clocks.wall = kToday;
  store.during_write = [] { throw std::runtime_error{"the write failed"}; };
  EXPECT_THROW(lease().reset(), std::runtime_error);
  EXPECT_EQ(id(), last + 1);
}

TEST_F(Leases, AResetSparesTheStepThatAStartMayTake) {
  id();
  crash();
  const int64_t last = id();
  EXPECT_EQ(lease_until(), clocks.wall + kSoundLead);
  lease().reset();
  EXPECT_EQ(id(), last + 1);
}

TEST_F(Leases, FromAClockThatWasAheadWarnsOnlyPastTheSkew) {
  id();
  crash();
  clocks.wall = kToday - kClockSkew;
  id();
  EXPECT_EQ(clock_warnings, 0);
  clocks.wall -= Millis{1};
  id();
  EXPECT_EQ(clock_warnings, 1);
}

}  // namespace
}  // namespace idgen
