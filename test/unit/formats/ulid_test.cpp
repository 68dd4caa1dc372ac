#include "core/formats/ulid.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Ulid, TheSpecificationsExample) {
  const Id128 id = good(parse_ulid(" 01ARZ3NDEKTSV4RRFFQ69G5FAV\r\n"));
  EXPECT_EQ(id, good(parse_ulid("01563e3a-b5d3-d676-4c61-efb99302bd5b")));
  EXPECT_EQ(ulid_time(id), unix_ms(1469922850259));
}

TEST(Ulid, NamesTheCharacter) {
  constexpr std::string_view kText = "01ARZ3NDEITSV4RRFFQ69G5FAV";
  EXPECT_EQ(position(parse_ulid(kText).error, kText), 10);
  EXPECT_EQ(parse_ulid("").error.fault, Fault::wrong_length);
  EXPECT_EQ(parse_ulid(std::string(1000, '0')).error.fault, Fault::too_long);
}

TEST(Ulid, HoldsTimesFrom1970To10889) {
  EXPECT_EQ(good(ulid_at(UnixUs{kLastMs} + Micros{999}, {~0ULL, ~0ULL})), (Id128{~0ULL, ~0ULL}));
  EXPECT_EQ(ulid_at(kLastMs + Millis{1}, {}).error.fault, Fault::time_range);
  EXPECT_EQ(ulid_at(unix_us(-1), {}).error.fault, Fault::time_range);
}

}  // namespace
}  // namespace idgen
