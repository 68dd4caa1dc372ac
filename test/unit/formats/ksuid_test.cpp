#include "core/formats/ksuid.h"

#include "support.h"

namespace idgen {
namespace {

std::string written(const Ksuid& id) {
  std::string text(kKsuidDigits, ' ');
  write_base62(id, text.data());
  return text;
}

TEST(Ksuid, HasThePublishedValues) {
  const UnixMs time = unix_ms(1'507'608'047'000);
  const Ksuid id = good(ksuid_at(time + Millis{999}, uuid("B5A1CD34B5F99D1154FB6853345C9735")));
  EXPECT_EQ(written(id), "0ujtsYcgvSTl8PAuAdqWYSMnLOv");
  EXPECT_EQ(ksuid_time(id), time);
}

TEST(Ksuid, NothingWraps) {
  const UnixUs end = kKsuidTimeline.end();
  EXPECT_EQ(written(good(ksuid_at(end - Micros{1}, {~0ULL, ~0ULL}))),
            "aWgEPTl1tmebfsQzFP4bxwgy80V");
  EXPECT_EQ(ksuid_at(end, {}).error.fault, Fault::time_range);
  EXPECT_EQ(ksuid_at(kKsuidTimeline.epoch - Micros{1}, {}).error.fault, Fault::time_range);
  EXPECT_EQ(parse_ksuid("aWgEPTl1tmebfsQzFP4bxwgy80W").error.fault, Fault::above_160_bits);
  EXPECT_EQ(parse_ksuid("aWgEPTl1tmebfsQzFP4bxwgy80").error.fault, Fault::wrong_length);
}

TEST(Ksuid, TextRoundTripsAndSortsAsTheBitsDo) {
  Seeded random;
  Ksuid before{};
  for (int i = 0; i < kTrials; ++i) {
    const UnixMs time = kKsuidTimeline.start_of(random.between(0, UINT32_MAX));
    const Ksuid id = good(ksuid_at(time, random.id()));
    ASSERT_EQ(good(parse_ksuid(written(id))), id);
    ASSERT_EQ(written(before) < written(id), before < id);
    before = id;
  }
}

}  // namespace
}  // namespace idgen
