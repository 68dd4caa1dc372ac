#include "core/formats/layout_parser.h"

#include "support.h"

namespace idgen {
namespace {

int64_t sample(std::string_view text) { return good(layout(text).encode(kToday, NodeId{3}, 5)); }

TEST(LayoutParser, ThreeWaysToSayOneThing) {
  EXPECT_EQ(sample(" Twitter , EPOCH = 2023-01-01 "), sample("pgedge"));
  EXPECT_EQ(sample("epoch=2023-01-01, time=41, node=10, sequence=12, tick=1ms"), sample("pgedge"));
  EXPECT_EQ(sample("time=39, sequence=8, node=16, tick=10 ms, epoch=2014-09-01"),
            sample("sonyflake"));
  EXPECT_EQ(sample("twitter, sequence=12, node=10"), sample("twitter"));
  EXPECT_EQ(layout("twitter, tick=1s").timeline.tick, Millis{1000});
}

TEST(LayoutParser, NamesTheFault) {
  const std::pair<const char*, Fault> cases[] = {
      {"", Fault::unknown_preset},
      {"twiter", Fault::unknown_preset},
      {"twitter,", Fault::unknown_field},
      {"twitter, discord", Fault::unknown_field},
      {"twitter, worker=5", Fault::unknown_field},
      {"twitter, node=1, node=1", Fault::repeated_field},
      {"epoch=0, time=41, node=10", Fault::missing_field},
      {"epoch=0, node=10, time=41, sequence=12", Fault::time_not_first},
      {"twitter, time=43", Fault::too_wide},
      {"twitter, sequence=0", Fault::bad_width},
      {"twitter, node=32", Fault::bad_width},
      {"twitter, epoch=today", Fault::bad_epoch},
      {"twitter, tick=10", Fault::bad_tick},
      {"twitter, tick=0ms", Fault::bad_tick},
      {"twitter, tick=2s", Fault::bad_tick},
  };
  for (const auto& [text, fault] : cases) EXPECT_EQ(parse_layout(text).error.fault, fault) << text;
  EXPECT_EQ(parse_layout(std::string(257, ' ')).error.fault, Fault::too_long);
}

}  // namespace
}  // namespace idgen
