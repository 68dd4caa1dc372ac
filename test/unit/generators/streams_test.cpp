#include "core/generators/streams.h"

#include <set>

#include "support.h"

namespace idgen {
namespace {

template <class Stream>
class AnyStream : public testing::Test {};
using Streams = testing::Types<V7Stream, V6Stream, UlidStream>;
TYPED_TEST_SUITE(AnyStream, Streams);

TYPED_TEST(AnyStream, IncreasesWhateverTheClockDoes) {
  Seeded random;
  TypeParam stream;
  UnixUs now = kToday;
  Id128 last{};
  for (int i = 0; i < 10 * kTrials; ++i) {
    if (random.one_in(3)) now += Micros{random.between(0, 300)};
    if (random.one_in(5000)) now += Millis{random.between(-kHour.count(), kHour.count())};
    const Id128 id = good(stream.next(at(now), random));
    ASSERT_LT(last, id);
    ASSERT_GE(stream.time(), std::chrono::floor<Millis>(now));
    last = id;
  }
}

TYPED_TEST(AnyStream, AnErrorChangesNothing) {
  FixedBits bits{7};
  TypeParam stream;
  good(stream.next(at(kToday), bits));
  const TypeParam before = stream;
  EXPECT_EQ(stream.next(at(kToday - kHour, Millis{5}), bits).error.fault, Fault::clock_lead);
  EXPECT_EQ(stream.next(at(kLastMs + Millis{1}), bits).error.fault, Fault::time_range);
  EXPECT_FALSE(before < stream);
}

TYPED_TEST(AnyStream, SessionsThatSwitchOrderingNeverMeet) {
  Seeded random;
  TypeParam shared;
  TypeParam own[3];
  Id128 last_shared{};
  Id128 last_own[3] = {};
  std::set<Id128> seen;
  for (int i = 0; i < kTrials; ++i) {
    const int64_t session = random.between(0, 2);
    const bool cluster = random.one_in(2);
    const Id128 id = good(cluster ? next_shared(shared, own[session], kLastMs, at(kToday), random)
                                  : own[session].next(at(kToday), random));
    ASSERT_TRUE(seen.insert(id).second);
    ASSERT_LT(std::exchange(last_own[session], id), id);
    ASSERT_TRUE(!cluster || std::exchange(last_shared, id) < id);
  }
  const auto held = next_shared(shared, own[0], kToday - Millis{1}, at(kToday), random);
  EXPECT_EQ(held.error.fault, Fault::past_horizon);
}

TEST(V7Stream, HoldsTheFractionAnd62RandomBits) {
  V7Stream stream;
  FixedBits ones{~0ULL};
  FixedBits zeros{0};
  const Now now = at(unix_us(1'700'090'232'814'624));
  EXPECT_EQ(good(stream.next(now, ones)), uuid("018bd546-3fee-79fb-bfff-ffffffffffff"));
  EXPECT_EQ(good(stream.next(now, zeros)), uuid("018bd546-3fee-79fc-8000-000000000000"));
}

TEST(V6Stream, SetsTheMulticastBit) {
  FixedBits zeros{0};
  EXPECT_EQ(good(V6Stream{}.next(at(unix_ms(1645557742000)), zeros)),
            uuid("1ec9414c-232a-6b00-8000-010000000000"));
}

TEST(UlidStream, CountsThenCarriesThenMovesOn) {
  FixedBits bits{5};
  UlidStream stream{UlidFormat::pack(count(kToday), {0xFFFE, ~0ULL}), true};
  EXPECT_EQ(good(stream.next(at(kToday), bits)), UlidFormat::pack(count(kToday), {0xFFFF, 0}));
  EXPECT_EQ(good(stream.next(at(kToday), bits)), UlidFormat::pack(count(kToday), {0xFFFF, 1}));
  stream.last = UlidFormat::last_id(count(kToday));
  EXPECT_EQ(good(stream.next(at(kToday), bits)), UlidFormat::pack(count(kToday) + 1, {5, 5}));
  stream.last = UlidFormat::last_id(count(kLastMs));
  EXPECT_EQ(stream.next(at(kToday), bits).error.fault, Fault::time_range);
}

}  // namespace
}  // namespace idgen
