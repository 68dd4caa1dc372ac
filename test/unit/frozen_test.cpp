// What the bytes of the first shared segment mean. Sessions on older libraries share them with
// ours, so these values can never change. src/pg/server/first_segment.h holds the layout itself.
#include <array>
#include <cstring>

#include "generators/fake_server.h"
#include "snowflake/fake_database.h"

namespace idgen {
namespace {

TEST(Frozen, AStreamsKey) {
  const auto key = [](const char* name, int node) {
    const FakeDatabase db;
    return db.open(layout(name), NodeId{node}).state().counters[0].owner.load();
  };
  EXPECT_EQ(key("twitter", 7), 0xA948941845753459);
  EXPECT_EQ(key("sonyflake", 7), 0x8ED57E3A39E5577B);
  EXPECT_EQ(key("mastodon", 0), 0xAB433B228754DACA);
}

TEST(Frozen, TheWordThatALaterStreamShares) {
  SnowflakeState state;
  for (uint64_t key = 0; key < 8; ++key)
    EXPECT_EQ(&place_for(state.counters, 100 - key), &state.counters[key]);
  EXPECT_EQ(&place_for(state.counters, 13), &state.counters[5]);
}

TEST(Frozen, ADatabasesState) {
  FakeDatabase db;
  SnowflakeState& state = db.memory->state;
  db.next(layout("twitter"), NodeId{7});
  db.next(layout("twitter"), NodeId{7});
  state.watch.reset();
  state.watch.observe(unix_ms(5));
  state.watch.note(unix_ms(5), unix_ms(4));
  state.watch.observe(unix_ms(6));

  std::array<int64_t, 9> words{};
  std::memcpy(words.data(), static_cast<const void*>(&state), sizeof(words));
  // The lease, and the reading of the monotonic clock at which it could first have moved there.
  EXPECT_EQ(words[0], 1'798'156'801'000);
  EXPECT_EQ(words[1], 3'600'000);
  EXPECT_EQ(words[2], 6);
  EXPECT_EQ(words[3], 5);
  EXPECT_EQ(words[8], 1'798'156'800'000 * 65'536 + 16);
}

TEST(Frozen, TheClustersState) {
  FakeServer server;
  Session session{};
  good(server.next(session, &OrderedStreams::v7, Ordering::cluster));
  const Id128 ulid = good(server.next(session, &OrderedStreams::ulid, Ordering::cluster));
  server.reset();

  EXPECT_EQ(server.cluster.streams.v7.last, 1'798'156'800'000 * 4096);
  EXPECT_EQ(server.cluster.streams.ulid.last, ulid);
  EXPECT_EQ(count(server.cluster.horizon.until), 1'798'156'801'000);
  EXPECT_EQ(count(server.cluster.horizon.moved_at), 3'600'000);
  EXPECT_EQ(server.cluster.reset.wall, 1'798'156'800'000);
  EXPECT_EQ(server.cluster.reset.steady, 3'600'000);
}

}  // namespace
}  // namespace idgen
