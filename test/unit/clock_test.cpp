#include "core/clock.h"

#include "support.h"

namespace idgen {
namespace {

TEST(ClockWatch, ReportsEachEpisodeOnce) {
  ClockWatch watch;
  const auto warns = [&](UnixMs now) {
    const UnixMs highest = watch.highest();
    watch.observe(now);
    return watch.starts_episode(highest, now);
  };
  EXPECT_FALSE(warns(kToday));
  EXPECT_FALSE(warns(kToday));
  EXPECT_TRUE(warns(kToday - kHour));
  EXPECT_FALSE(warns(kToday - 2 * kHour));
  EXPECT_FALSE(warns(kToday + Millis{1}));
  EXPECT_TRUE(warns(kToday));
}

TEST(Now, AllowsExactlyItsLead) {
  EXPECT_FALSE(at(kToday, Millis{5}).check_lead(kToday + Millis{5}));
  EXPECT_EQ(at(kToday, Millis{5}).check_lead(kToday + Millis{6}).value, 6);
  EXPECT_FALSE(at(kToday).check_lead(kLastMs));
}

}  // namespace
}  // namespace idgen
