#include "core/polling/watermark.h"

#include "generators/fake_server.h"
#include "snowflake/fake_database.h"

namespace idgen {
namespace {

class WatermarkTest : public testing::Test {
 protected:
  UnixMs next() { return good(twitter_.decode(db.next(twitter_, NodeId{1}))).time; }

  UnixMs poll() {
    const Watermark watermark{db.clocks.wall, db.memory->state, polls_};
    const UnixMs time = watermark.place(polls_.rate_limit, db.clocks.steady());
    raise_to_watermark(db.memory->state, time);
    return time;
  }

  FakeDatabase db;

 private:
  Layout twitter_ = layout("twitter");
  PollState polls_;
};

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
  db.clocks.wall -= kHour;
  for (int ms = 0; ms < 1000; ++ms) {
    for (int i = 0; i < 5; ++i) {
      const UnixMs watermark = poll();
      ASSERT_LE(watermark, next());
    }
    db.clocks.pass(Millis{1});
  }
  EXPECT_LE(next() - first, Millis{500});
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
  EXPECT_LE(next(), db.clocks.wall + kSoundLead);
}

TEST(Watermark, TakesTheClusterAlongWithoutALongWait) {
  FakeServer server;
  Session session{};
  server.next_time(session, Ordering::cluster);
  const UnixMs watermark = kToday + kHour;
  raise_to_watermark(server.cluster, watermark, server.clocks.steady());
  EXPECT_EQ(server.next_time(session, Ordering::cluster), watermark);
  for (int i = 0; i < 5000; ++i) {
    const Id128 id = good(server.next(session, &OrderedStreams::v7, Ordering::cluster));
    EXPECT_EQ(uuid_time(id), watermark + Millis{i / V7Format::kStampsPerMs});
  }
  EXPECT_LE(server.waited, kMinAdvance);
}

}  // namespace
}  // namespace idgen
