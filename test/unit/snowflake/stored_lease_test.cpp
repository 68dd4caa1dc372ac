#include "core/snowflake/stored_lease.h"

#include "support.h"

namespace idgen {
namespace {

constexpr Millis kYear = 24 * 365 * kHour;

TEST(PlausibleLease, IsATimeThatAClockMayHaveShown) {
  for (const UnixMs value : {kToday - 20 * kYear, kToday, kToday + kHour, kToday + 4 * kYear}) {
    EXPECT_EQ(plausible_lease(value, kToday), value);
  }
}

TEST(PlausibleLease, IsNoCounterAndNoFarFuture) {
  const int64_t values[] = {INT64_MIN, -1, 1, 1000, 10'000'000, 2 * count(kToday), INT64_MAX};
  for (const int64_t value : values) EXPECT_EQ(plausible_lease(unix_ms(value), kToday), UnixMs{});
  EXPECT_EQ(plausible_lease(kLastMs + Millis{1}, kLastMs), UnixMs{});
}

TEST(PlausibleLease, FollowsTheClockButNotBackTo1970) {
  EXPECT_EQ(plausible_lease(kToday + 32 * kYear, kToday + 30 * kYear), kToday + 32 * kYear);
  EXPECT_EQ(plausible_lease(kToday, UnixMs{}), kToday);
}

}  // namespace
}  // namespace idgen
