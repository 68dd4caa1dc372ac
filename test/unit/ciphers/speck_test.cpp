#include "core/ciphers/speck.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Speck, ThePublishedVectorOfSpeck64) {
  const Speck64 speck{{0x0b0a090803020100, 0x1b1a191813121110}};
  EXPECT_EQ(speck.encrypt(0x3b7265747475432d), 0x8c6fa548454e028b);
  EXPECT_EQ(speck.decrypt(0x8c6fa548454e028b), 0x3b7265747475432dU);
}

TEST(Speck, ThePublishedVectorOfSpeck128) {
  const Speck128 speck{{0x0706050403020100, 0x0f0e0d0c0b0a0908}};
  const Id128 plain{0x6c61766975716520, 0x7469206564616d20};
  const Id128 enciphered{0xa65d985179783265, 0x7860fedf5c570d18};
  EXPECT_EQ(speck.encrypt(plain), enciphered);
  EXPECT_EQ(speck.decrypt(enciphered), plain);
}

}  // namespace
}  // namespace idgen
