#include "core/formats/text.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Text, NumbersStopAtTheirLimit) {
  EXPECT_EQ(parse_number("9223372036854775807", INT64_MAX), INT64_MAX);
  EXPECT_EQ(parse_number("007", 7), 7);
  for (const char* bad : {"", "8", "-1", "+1", " 1", "1x", "99999999999999999999"}) {
    EXPECT_EQ(parse_number(bad, 7), std::nullopt) << bad;
  }
  EXPECT_EQ(parse_number("9223372036854775808", INT64_MAX), std::nullopt);
}

TEST(Text, SplitsAndTrims) {
  const Split parts = split(" a = b=c\r\n", '=');
  EXPECT_EQ(parts.before, "a");
  EXPECT_EQ(parts.after, "b=c");
  EXPECT_FALSE(split("a", '=').found);
  EXPECT_EQ(slice("abc", 7), "");
}

}  // namespace
}  // namespace idgen
