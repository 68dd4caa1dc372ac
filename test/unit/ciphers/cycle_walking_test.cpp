#include "core/ciphers/cycle_walking.h"

#include "support.h"

namespace idgen {
namespace {

// The results are stored outside the database, so these can never change.
TEST(CycleWalking, ConcealsAsItAlwaysHas) {
  const Speck64 speck{{0x7766554433221100, 0xffeeddccbbaa9988}};
  EXPECT_EQ(good(conceal_bigint(1, speck)), 5892678896863403659);
  EXPECT_EQ(good(conceal_bigint(1541815603606036480, speck)), 1622296479763989349);
}

TEST(CycleWalking, EachWayUndoesTheOtherAndRefusesANegativeNumber) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Speck64 speck{{random.next(), random.next()}};
    for (const int64_t id : {int64_t{i}, random.between(0, INT64_MAX), INT64_MAX - i}) {
      EXPECT_EQ(good(reveal_bigint(good(conceal_bigint(id, speck)), speck)), id);
      EXPECT_EQ(good(conceal_bigint(good(reveal_bigint(id, speck)), speck)), id);
      EXPECT_EQ(conceal_bigint(~id, speck).error.fault, Fault::number_argument);
      EXPECT_EQ(reveal_bigint(~id, speck).error.fault, Fault::number_argument);
    }
  }
}

}  // namespace
}  // namespace idgen
