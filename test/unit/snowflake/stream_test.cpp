#include "core/snowflake/stream.h"

#include "support.h"

namespace idgen {
namespace {

class Snowflakes : public testing::Test {
 protected:
  Snowflakes() { state.lease = count(kLastMs); }

  SnowflakeStream open(const Layout& format, int node = 0, Share share = Share::all) {
    return good(SnowflakeStream::open(state, *server, format, NodeId{node}, share));
  }

  static Result<int64_t> next(const SnowflakeStream& stream, Now now) {
    FakeClocks clocks{now.time.ms()};
    return stream.next(now, clocks);
  }

  void start_over() {
    for (Counter& counter : state.counters) counter.position = 0;
    server = std::make_unique<ServerSlots>();
  }

  SnowflakeState state;
  std::unique_ptr<ServerSlots> server = std::make_unique<ServerSlots>();
};

TEST_F(Snowflakes, UseEverySequenceNumberThenBorrow) {
  for (const Preset& preset : kPresets) {
    const Layout format{preset.spec};
    start_over();
    const SnowflakeStream stream = open(format);
    for (int64_t n = 0; n <= format.max_sequence + 1; ++n) {
      const SnowflakeFields fields = good(format.decode(good(next(stream, at(kToday)))));
      ASSERT_EQ(fields.sequence, n % (format.max_sequence + 1)) << preset.name;
      ASSERT_EQ(fields.time, kToday + (n > format.max_sequence ? preset.spec.tick : Millis{0}));
    }
  }
}

TEST_F(Snowflakes, UseAllOfTheirHalfAndNothingOfTheOther) {
  for (const char* name : {"twitter", "sonyflake", "js53, sequence=1", "js53, tick=7ms"}) {
    for (const int ancestors : {0, 1, 2}) {
      const Layout format = layout(name);
      const int64_t half = (format.max_sequence + 1) / 2;
      const UnixMs start = format.timeline.start_of(format.timeline.nearest_tick(kToday));
      start_over();
      const SnowflakeStream stream = open(format, 0, share_of_timeline(ancestors));
      for (int64_t n = 0; n < 3 * half; ++n) {
        const SnowflakeFields fields = good(format.decode(good(next(stream, at(kToday)))));
        ASSERT_EQ(fields.sequence, ancestors % 2 * half + n % half) << name;
        ASSERT_EQ(fields.time, start + n / half * format.timeline.tick);
      }
    }
  }
}

TEST_F(Snowflakes, UseAWideSequenceInALongTick) {
  const Layout format = layout("js53, time=40, sequence=18, tick=7ms");
  const SnowflakeStream stream = open(format);
  const int64_t first = good(next(stream, at(kToday)));
  for (int64_t n = 1; n <= format.max_sequence; ++n) {
    ASSERT_EQ(good(next(stream, at(kToday))), first + n);
  }
  EXPECT_EQ(good(next(stream, at(kToday))), first + format.first_id(1));
}

TEST_F(Snowflakes, AreNeverZero) {
  const Layout format = layout("twitter");
  EXPECT_EQ(next(open(format), at(format.timeline.epoch - Millis{1})).error.fault,
            Fault::time_range);
  EXPECT_EQ(good(next(open(format), at(format.timeline.epoch))), 1);
}

TEST_F(Snowflakes, CountOnFromAClockBeforeTheEpoch) {
  const SnowflakeStream stream = open(layout("twitter"));
  const int64_t first = good(next(stream, at(kToday)));
  EXPECT_EQ(good(next(stream, at(UnixMs{}))), first + 1);
}

TEST_F(Snowflakes, StopAtTheSignBit) {
  const Layout format = layout("discord");
  const SnowflakeStream stream = open(format, 1023);
  const Now last = at(format.timeline.end() - Millis{1});
  for (int n = 4095; n >= 0; --n) ASSERT_EQ(good(next(stream, last)), INT64_MAX - n);
  EXPECT_EQ(next(stream, last).error.fault, Fault::time_range);
}

TEST_F(Snowflakes, StayUnderTheLease) {
  state.lease = count(kToday);
  const SnowflakeStream stream = open(layout("js53"));
  for (int n = 0; n < 256; ++n) good(next(stream, at(kToday)));
  EXPECT_EQ(next(stream, at(kToday)).error.fault, Fault::past_horizon);
}

TEST_F(Snowflakes, OneLayoutInTwoSpellingsIsOneStream) {
  const int64_t first = good(next(open(layout("discord"), 3), at(kToday)));
  EXPECT_EQ(good(next(open(layout("katsubushi"), 3), at(kToday))), first + 1);
}

TEST_F(Snowflakes, TheShortcutAgreesWithTheGeneralCase) {
  Seeded random;
  int taken = 0;
  for (int i = 0; i < 10 * kTrials; ++i) {
    const Layout format = random_layout(random);
    const auto near_an_edge = [&] {
      const UnixMs edges[] = {format.timeline.epoch, format.timeline.end(), kLastMs, UnixMs{}};
      return edges[random.one_in(5) ? random.between(2, 3) : i % 2] + Millis{random.between(-3, 3)};
    };
    const auto stored = [&] { return std::clamp(near_an_edge(), UnixMs{}, kLastMs); };
    const uint64_t start =
        first_position(stored()) | (random.one_in(3) ? ~0U : random.next()) % 65536;
    const Now now =
        at(std::max(near_an_edge(), UnixMs{}), random.one_in(2) ? Millis{2} : Millis::max());
    state.lease = count(stored());
    const SnowflakeStream stream =
        open(format, static_cast<int>(format.max_node), static_cast<Share>(i % 3));
    const auto after = [&](auto make) {
      for (Counter& counter : state.counters) counter.position = start;
      const int64_t id = make();
      uint64_t moved = 0;
      for (const Counter& counter : state.counters) {
        moved += counter.position - start;
        for (TakenSlots& ring : server->rings) ring.entry_for(counter.position) = 0;
      }
      return std::pair{id, moved};
    };

    const auto quick = after([&] { return stream.try_next(now.time.ms(), now.max_lead); });
    const auto general = after([&] { return next(stream, now).value; });
    ASSERT_TRUE(quick == general || quick.first == 0) << i;
    taken += quick.first != 0 ? 1 : 0;
  }
  EXPECT_GT(taken, 1000);
}

TEST_F(Snowflakes, IncreaseInStreamsThatShareWords) {
  Seeded random;
  std::vector<std::pair<SnowflakeStream, int64_t>> streams;
  while (streams.size() < 5 * SnowflakeState::kCounters) {
    const Layout format = random_layout(random);
    if (format.timeline.end() > kToday + 1000 * kHour) streams.emplace_back(open(format), 0);
  }
  UnixMs now = kToday;
  for (int i = 0; i < 10 * kTrials; ++i) {
    if (random.one_in(20)) now += Millis{random.between(-500, 1500)};
    auto& [stream, last] = streams[random.next() % streams.size()];
    const int64_t id = good(next(stream, at(now)));
    ASSERT_LT(std::exchange(last, id), id);
  }
}

}  // namespace
}  // namespace idgen
