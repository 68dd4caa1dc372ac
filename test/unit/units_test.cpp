#include "core/units.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Units, RoundDown) {
  EXPECT_EQ(floor_div(-1, 1000), -1);
  EXPECT_EQ(floor_div(-1000, 1000), -1);
  EXPECT_EQ(floor_div(999, 1000), 0);
  EXPECT_EQ((WallTime{1, 999'999'999}.ms()), unix_ms(1999));
  EXPECT_EQ((WallTime{1, 999'999'999}.in_units<4'096'000>()), 2 * 4'096'000 - 1);
}

TEST(Units, AReadingIsInOneMillisecond) {
  for (const int64_t seconds : {-1, 0, 1, 1'800'000'000}) {
    for (const uint32_t nanos : {0, 999'999, 1'000'000, 998'999'999, 999'000'000, 999'999'999}) {
      const WallTime time{seconds, nanos};
      // At 2^58 ms, nanoseconds come round to the same 64 bits.
      for (const int64_t offset : {-1000LL, -1LL, 0LL, 1LL, 1000LL, 1LL << 58}) {
        EXPECT_EQ(time.is_in(time.ms() + Millis{offset}), offset == 0) << seconds << "." << nanos;
      }
    }
  }
}

TEST(Units, OutliveNanosecondsIn64Bits) {
  EXPECT_EQ((WallTime{253'402'300'800, 0}.ms()), unix_ms(253'402'300'800'000));
}

}  // namespace
}  // namespace idgen
