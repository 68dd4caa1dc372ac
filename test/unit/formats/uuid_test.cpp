#include "core/formats/uuid.h"

#include "support.h"

namespace idgen {
namespace {

constexpr UnixMs kRfcTime = unix_ms(1645557742000);

TEST(Uuid, TheExamplesOfRfc9562) {
  const Id128 v1 = uuid("c232ab00-9414-11ec-b3c8-9f6bdeced846");
  const Id128 v6 = uuid("1ec9414c-232a-6b00-b3c8-9f6bdeced846");
  EXPECT_EQ(uuid_time(v1), kRfcTime);
  EXPECT_EQ(uuid_time(v6), kRfcTime);
  EXPECT_EQ(uuid_time(uuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f")), kRfcTime);
  EXPECT_EQ(good(v1_to_v6(v1)), v6);
  EXPECT_EQ(v1_to_v6(v6).error.fault, Fault::wrong_version);
  EXPECT_EQ(uuid_namespace("X500"), uuid("6ba7b814-9dad-11d1-80b4-00c04fd430c8"));
}

TEST(Uuid, OtherVariantsHaveNoVersionOrTime) {
  EXPECT_EQ(uuid_version(uuid("017f22e2-79b0-7cc3-c8c4-dc0c0c07398f")), std::nullopt);
  EXPECT_FALSE(has_time(uuid("017f22e2-79b0-7cc3-78c4-dc0c0c07398f")));
}

TEST(Uuid, Versions1And6ConvertWithoutLoss) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Id128 v1 = with_version(random.id(), 1);
    const Id128 v6 = good(v1_to_v6(v1));
    ASSERT_EQ(good(v6_to_v1(v6)), v1);
    ASSERT_EQ(uuid_time(v6), uuid_time(v1));
  }
}

TEST(Uuid, FromIsOrderedByMicrosecondThenNumber) {
  constexpr auto kLargest = static_cast<int64_t>(low_bits(62));
  for (UnixUs time = kToday; time < kToday + Millis{2}; time += Micros{1}) {
    ASSERT_LT(good(v7_from(time, 0)), good(v7_from(time, 1)));
    ASSERT_LT(good(v7_from(time, kLargest)), good(v7_from(time + Micros{1}, 0)));
    ASSERT_EQ(uuid_time(good(v7_from(time, 0))), std::chrono::floor<Millis>(time));
    ASSERT_EQ(V7Format::exact_time(ordered_stamp(good(v7_from(time, 0)))), time);
  }
  EXPECT_EQ(v7_from(kToday, kLargest + 1).error.fault, Fault::number_argument);
  EXPECT_EQ(v7_from(kToday, -1).error.fault, Fault::number_argument);
}

TEST(Uuid, MovingKeepsOrderAndRange) {
  const auto moved = [](int64_t stamp, Micros by) {
    return v7_moved(V7Format::pack(stamp, 0), V7Format::time(stamp) + by);
  };
  const int64_t start = count(kToday) * V7Format::kStampsPerMs;
  for (int64_t stamp = start; stamp < start + 10'000; ++stamp) {
    ASSERT_LT(good(moved(stamp, Micros{-1234})), good(moved(stamp + 1, Micros{-1234})));
  }
  EXPECT_EQ(moved(kLastStamp, Micros{1}).error.fault, Fault::time_range);
  EXPECT_EQ(moved(0, Micros{-1}).error.fault, Fault::time_range);
}

}  // namespace
}  // namespace idgen
