#include "core/polling/watermark.h"

#include "generators/fake_server.h"
#include "snowflake/fake_database.h"

namespace idgen {
namespace {

class FenceTest : public testing::Test {
 protected:
  UnixMs next() { return good(twitter_.decode(db.next(twitter_, NodeId{1}))).time; }

  UnixMs poll() {
    const Fence fence{db.clocks.wall, db.memory->state, polls_};
    const UnixMs time = fence.place(polls_.pace, db.clocks.steady());
    raise_to_fence(db.memory->state, time);
    return time;
  }

  FakeDatabase db;

 private:
  Layout twitter_ = layout("twitter");
  Polls polls_;
};

TEST_F(FenceTest, StandsAtTheClockAndCostsNoIdItsTime) {
  for (int i = 0; i < 3000; ++i) {
    EXPECT_EQ(poll(), db.clocks.wall);
    EXPECT_EQ(next(), db.clocks.wall);
    db.clocks.pass(Millis{1});
  }
  EXPECT_EQ(db.waited, Millis{0});
}

TEST_F(FenceTest, EagerPollsLetALeadShrink) {
  const UnixMs first = next();
  db.clocks.wall -= kHour;
  for (int ms = 0; ms < 1000; ++ms) {
    for (int i = 0; i < 5; ++i) {
      const UnixMs fence = poll();
      ASSERT_LE(fence, next());
    }
    db.clocks.pass(Millis{1});
  }
  EXPECT_LE(next() - first, Millis{500});
}

TEST_F(FenceTest, NoWriterWaitsForAClockThatOnlyAPollHasSeen) {
  next();
  db.clocks.wall += kHour;
  const UnixMs fence = poll();
  db.clocks.wall -= kHour;
  const UnixMs id = next();
  EXPECT_GE(id, fence);
  EXPECT_EQ(db.waited, Millis{0});
  db.crash();
  EXPECT_GT(next(), id);
}

TEST_F(FenceTest, AResetUndoesAPollUnderAClockThatWasAhead) {
  next();
  db.clocks.wall += kHour;
  poll();
  db.clocks.wall -= kHour;
  db.lease().reset();
  EXPECT_LE(next(), db.clocks.wall + kSoundLead);
}

TEST(Fence, TakesTheClusterAlongWithoutALongWait) {
  FakeServer server;
  Session session{};
  server.next_time(session, Ordering::cluster);
  const UnixMs fence = kToday + kHour;
  raise_to_fence(server.cluster, fence, server.clocks.steady());
  EXPECT_EQ(server.next_time(session, Ordering::cluster), fence);
  for (int i = 0; i < 5000; ++i) {
    const Id128 id = good(server.next(session, &OrderedStreams::v7, Ordering::cluster));
    EXPECT_EQ(uuid_time(id), fence + Millis{i / V7Format::kStampsPerMs});
  }
  EXPECT_LE(server.waited, kMinAdvance);
}

}  // namespace
}  // namespace idgen
