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

TEST(Units, OutliveNanosecondsIn64Bits) {
  EXPECT_EQ((WallTime{253'402'300'800, 0}.ms()), unix_ms(253'402'300'800'000));
}

}  // namespace
}  // namespace idgen
