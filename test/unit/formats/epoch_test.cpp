#include "core/formats/epoch.h"

#include <algorithm>
#include <ctime>
#include <limits>

#include "support.h"

namespace idgen {
namespace {

TEST(Epoch, AgreesWithTheCLibrary) {
  // A 32-bit time_t ends in 2038.
  const auto last = std::min<int64_t>(count(kLastEpoch) / 1000, std::numeric_limits<time_t>::max());
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const auto seconds = static_cast<time_t>(random.between(0, last));
    std::tm fields{};
    char text[32];
    ASSERT_GT(std::strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&seconds, &fields)), 0U);
    ASSERT_EQ(parse_epoch(text), unix_ms(int64_t{seconds} * 1000)) << text;
  }
}

TEST(Epoch, Spellings) {
  for (const char* text :
       {"1704067200000", "2024-01-01", "2024-01-01Z", "2024-01-01 00:00",
        "2024-01-01t01:30:00.000000+01:30", "2023-12-31T19:00-05", "2024-01-01T02:00:00+0200"}) {
    EXPECT_EQ(parse_epoch(text), unix_ms(1704067200000)) << text;
  }
  EXPECT_EQ(parse_epoch("2010-11-04T01:42:54.657Z"), unix_ms(1288834974657));
  EXPECT_EQ(parse_epoch("1970-01-01T00:00:00.5"), unix_ms(500));
}

TEST(Epoch, RefusesWhatIsUnclear) {
  for (const char* text : {"", "now", "20240101", "01/02/2024", "2023-02-29", "2100-02-29",
                           "2024-1-1", "1969-12-31", "-1", "2024-01-01T24:00", "2024-01-01T10",
                           "2024-01-01T00:00:00.0001", "2024-01-01T00:00 CET", "253402300800000"}) {
    EXPECT_EQ(parse_epoch(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace idgen
