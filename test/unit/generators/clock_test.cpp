#include "core/generators/clock.h"

#include "support.h"

namespace idgen {
namespace {

TEST(ClockWatch, ReportsEachEpisodeOnce) {
  ClockWatch watch;
  const auto step_back = [&](UnixMs now) { return watch.note(watch.highest(), now); };
  EXPECT_EQ(step_back(kToday), Millis{0});
  EXPECT_EQ(step_back(kToday), Millis{0});
  EXPECT_EQ(step_back(kToday - kHour), kHour);
  EXPECT_EQ(step_back(kToday - 2 * kHour), Millis{0});
  EXPECT_EQ(step_back(kToday + Millis{1}), Millis{0});
  EXPECT_EQ(step_back(kToday), Millis{1});
}

TEST(Now, AllowsExactlyItsLead) {
  EXPECT_FALSE(at(kToday, Millis{5}).check_lead(kToday + Millis{5}));
  EXPECT_EQ(at(kToday, Millis{5}).check_lead(kToday + Millis{6}).value, 6);
  EXPECT_FALSE(at(kToday).check_lead(kLastMs));
}

}  // namespace
}  // namespace idgen
