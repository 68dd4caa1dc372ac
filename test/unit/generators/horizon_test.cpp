#include "core/generators/horizon.h"

#include "support.h"

namespace idgen {
namespace {

constexpr SteadyMs kBoot{kHour};
constexpr Horizon kUsedUp{kToday + kMaxBorrow, kBoot};
constexpr UnixMs kNext = kUsedUp.until + Millis{1};

TEST(Horizon, WaitsForAWholeStep) {
  EXPECT_EQ(advance(kUsedUp, kNext, kToday, kBoot).wait, kMinAdvance);
  const Advance later = advance(kUsedUp, kNext, kToday + kMinAdvance, kBoot + kMinAdvance);
  EXPECT_EQ(later.wait, Millis{0});
  EXPECT_EQ(later.horizon.until, kUsedUp.until + kMinAdvance);
}

TEST(Horizon, FollowsTheMonotonicClockWhenTheWallClockIsBehind) {
  const Advance step = advance(kUsedUp, kNext, kToday - kHour, kBoot + Millis{300});
  EXPECT_EQ(step.horizon.until, kUsedUp.until + Millis{300});
}

TEST(Horizon, IdleTimeSavesUpOneSecondAtMost) {
  EXPECT_EQ(advance(kUsedUp, kNext, kToday - kHour, kBoot + kHour).horizon.until,
            kNext + kMaxBorrow);
}

}  // namespace
}  // namespace idgen
