#include "core/ciphers/speck.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Speck, ThePublishedVector) {
  const Speck speck{{0x0b0a090803020100, 0x1b1a191813121110}};
  EXPECT_EQ(speck.encrypt(0x3b7265747475432d), 0x8c6fa548454e028b);
  EXPECT_EQ(speck.decrypt(0x8c6fa548454e028b), 0x3b7265747475432dU);
}

// Public IDs are stored outside the database, so these can never change.
TEST(Speck, ConcealsAsItAlwaysHas) {
  const Speck speck{{0x7766554433221100, 0xffeeddccbbaa9988}};
  EXPECT_EQ(good(speck.conceal(1)), 5892678896863403659);
  EXPECT_EQ(good(speck.conceal(1541815603606036480)), 1622296479763989349);
}

TEST(Speck, EachWayUndoesTheOtherAndRefusesANegativeNumber) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Speck speck{{random.next(), random.next()}};
    for (const int64_t id : {int64_t{i}, random.between(0, INT64_MAX), INT64_MAX - i}) {
      EXPECT_EQ(good(speck.reveal(good(speck.conceal(id)))), id);
      EXPECT_EQ(good(speck.conceal(good(speck.reveal(id)))), id);
      EXPECT_EQ(speck.conceal(~id).error.fault, Fault::number_argument);
      EXPECT_EQ(speck.reveal(~id).error.fault, Fault::number_argument);
    }
  }
}

}  // namespace
}  // namespace idgen
