#include "core/formats/layout.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Layout, PublishedIds) {
  const struct {
    const char* preset;
    int64_t id;
    const char* time;
    int node;
    int sequence;
  } cases[] = {
      {"twitter", 1541815603606036480, "2022-06-28 16:07:40.105", 378, 0},
      {"discord", 175928847299117063, "2016-04-30 11:18:25.796", 32, 7},
      {"instagram", 1671372309237077023, "2017-12-16 22:25:27.280", 5, 31},
      {"mastodon", 103270115826048975, "2019-12-08 03:48:33.849", 0, 40911},
      {"sonyflake", 133591991580950539, "2017-03-10 14:37:12.030", 11, 5},
      {"katsubushi", 354101311794212865, "2017-09-04 03:12:11.615", 999, 1},
      {"pgedge", 136169504773242881, "2024-01-11 18:08:59.845", 0, 1},
  };
  for (const auto& known : cases) {
    const SnowflakeFields fields = good(layout(known.preset).decode(known.id));
    EXPECT_EQ(fields.time, parse_epoch(known.time)) << known.preset;
    EXPECT_EQ(fields.node, NodeId{known.node}) << known.preset;
    EXPECT_EQ(fields.sequence, known.sequence) << known.preset;
  }
}

TEST(Layout, FieldsRoundTrip) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Layout format = random_layout(random);
    const int64_t id = random.between(0, format.last_id(format.timeline.last_tick));
    const SnowflakeFields fields = good(format.decode(id));
    ASSERT_EQ(good(format.encode(fields.time, fields.node, fields.sequence)), id);
  }
}

TEST(Layout, NothingWraps) {
  const Layout discord = layout("discord");
  const UnixMs end = discord.timeline.end();
  EXPECT_EQ(good(discord.encode(end - Micros{1}, NodeId{1023}, 4095)), INT64_MAX);
  EXPECT_EQ(discord.encode(end, NodeId{0}, 0).error.fault, Fault::time_range);
  EXPECT_EQ(discord.encode(kToday, NodeId{1024}, 0).error.part, "node");
  EXPECT_EQ(discord.encode(kToday, NodeId{-1}, 0).error.part, "node");
  EXPECT_EQ(discord.encode(kToday, NodeId{0}, 4096).error.part, "sequence");
  EXPECT_FALSE(discord.decode(-1).ok());

  const Layout js53 = layout("js53");
  EXPECT_EQ(js53.last_id(js53.timeline.last_tick), (int64_t{1} << 53) - 1);
  EXPECT_FALSE(js53.decode(int64_t{1} << 53).ok());
}

}  // namespace
}  // namespace idgen
