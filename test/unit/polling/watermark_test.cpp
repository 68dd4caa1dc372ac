#include "core/polling/watermark.h"

#include "core/polling/stored_watermark.h"
#include "generators/fake_server.h"
#include "snowflake/fake_database.h"

namespace idgen {
namespace {

class WatermarkTest : public testing::Test {
 protected:
  // The time of a new transaction's first ID.
  UnixMs next(const char* name = "twitter") {
    const SnowflakeStream stream = db.open(layout(name), NodeId{1});
    stream.skip_to_tick_of(watermarks[watermarks.add(stream)].time);
    return good(layout(name).decode(db.next(layout(name), NodeId{1}))).time;
  }

  UnixMs poll(const char* name = "twitter") {
    return watermarks.poll(layout(name), db.memory->state, db.clocks.wall, db.clocks.steady());
  }

  FakeDatabase db;
  LayoutWatermarks watermarks;
};

TEST_F(WatermarkTest, OneLayoutsLeadIsNotAnothers) {
  for (int n = 0; n < 25'000; ++n) db.next(layout("sonyflake"), NodeId{1});
  for (int i = 0; i < 100; ++i, db.clocks.pass(Millis{5})) {
    ASSERT_GT(next("sonyflake"), db.clocks.wall + Millis{400});
    ASSERT_GT(poll("sonyflake"), db.clocks.wall + Millis{400});
    ASSERT_EQ(watermarks.poll_all(db.memory->state, db.clocks.wall), db.clocks.wall);
    ASSERT_EQ(poll(), db.clocks.wall);
    ASSERT_EQ(next(), db.clocks.wall);
  }
}

TEST_F(WatermarkTest, HoldsForALayoutThatOnlySplitsTheLowBitsOtherwise) {
  const UnixMs watermark = poll("twitter, node=8, sequence=14");
  db.clocks.wall -= kHour;
  EXPECT_GE(next(), watermark);
}

TEST_F(WatermarkTest, StandsAtTheClockAndCostsNoIdItsTime) {
  for (int i = 0; i < 3000; ++i) {
    EXPECT_EQ(poll(), db.clocks.wall);
    EXPECT_EQ(next(), db.clocks.wall);
    db.clocks.pass(Millis{1});
  }
  EXPECT_EQ(db.waited, Millis{0});
}

TEST_F(WatermarkTest, EagerPollsLetALeadShrink) {
  const UnixMs first = next();
  poll();
  db.clocks.wall -= kHour;
  for (int ms = 0; ms < 1000; ++ms) {
    for (int i = 0; i < 5; ++i) {
      const UnixMs watermark = poll();
      ASSERT_LE(watermark, next());
    }
    db.clocks.pass(Millis{1});
  }
  EXPECT_LE(next() - first, Millis{501});
}

TEST_F(WatermarkTest, NoWriterWaitsForAClockThatOnlyAPollHasSeen) {
  next();
  db.clocks.wall += kHour;
  const UnixMs watermark = poll();
  db.clocks.wall -= kHour;
  const UnixMs id = next();
  EXPECT_GE(id, watermark);
  EXPECT_EQ(db.waited, Millis{0});
  db.crash();
  EXPECT_GT(next(), id);
}

TEST_F(WatermarkTest, AResetUndoesAPollUnderAClockThatWasAhead) {
  next();
  db.clocks.wall += kHour;
  poll();
  db.clocks.wall -= kHour;
  db.lease().reset();
  watermarks.reset(db.clocks.wall);
  EXPECT_LE(next(), db.clocks.wall + kSoundLead);
}

TEST(Watermark, ASessionThatOutrunsTheClockDragsOthersTwoSecondsAtMost) {
  FakeServer server;
  Session session{};
  UuidWatermark watermark;
  session.ordered.v7 = V7Stream::ending_before(kToday + kHour);
  good(server.next(session, &OrderedStreams::v7, Ordering::backend));
  watermark.note_stored(session);
  for (int i = 0; i < 5000; ++i, server.clocks.pass(Millis{i % 7 * i % 5000})) {
    ASSERT_LE(watermark.poll(server.clocks.wall, server.clocks.steady()),
              server.clocks.wall + 2 * kMaxBorrow);
  }
}

TEST(Watermark, IsStoredOnceASecondAndOutlastsAFailover) {
  FakeClocks clocks;
  FakeStore store;
  StoredWatermark before;
  UnixMs last{};
  for (int ms = 0; ms < 10'000; ++ms, clocks.pass(Millis{1})) {
    last = before.poll(clocks.wall, clocks.steady());
    before.store(last, store, Standby::wait);
  }
  EXPECT_EQ(store.flushes, 10);

  store.lose_all_after(store.on_standby);
  StoredWatermark after;
  after.load([&] { return store.read().until; });
  EXPECT_GE(after.time.load(), last);
  after.reset(kToday - kHour, store);
  EXPECT_LE(std::max(after.time.load(), store.read().until), kToday - kHour + kMaxBorrow);
}

TEST(Watermark, TakesTheClusterAlongWithoutALongWait) {
  FakeServer server;
  Session session{};
  server.next_time(session, Ordering::cluster);
  const UnixMs watermark = kToday + kHour;
  follow_watermark(session, session.ordered.ulid, watermark, server.clocks);
  follow_watermark(session, session.ordered.v7, watermark, server.clocks);
  EXPECT_EQ(server.next_time(session, Ordering::cluster), watermark);
  for (int i = 0; i < 5000; ++i) {
    const Id128 id = good(server.next(session, &OrderedStreams::v7, Ordering::cluster));
    EXPECT_EQ(uuid_time(id), watermark + Millis{i / V7Format::kStampsPerMs});
  }
  EXPECT_LE(server.waited, kMinAdvance);
}

}  // namespace
}  // namespace idgen
