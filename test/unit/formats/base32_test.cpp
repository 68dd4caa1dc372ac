#include "core/formats/base32.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Base32, RoundTripsAndSortsAsItsBytes) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Id128 a = random.id();
    Id128 b = a;
    (random.one_in(2) ? b.high : b.low) ^= uint64_t{1} << random.between(0, 63);
    ASSERT_EQ(good(parse_base32(base32(a))), a);
    ASSERT_EQ(good(parse_base32(base32(a, kLowerAlphabet))), a);
    ASSERT_EQ(base32(a) < base32(b), a < b);
  }
}

TEST(Base32, TakesExactlyItsAlphabet) {
  int taken = 0;
  for (int c = 0; c < 256; ++c) {
    taken += parse_base32(std::string(25, '0') + static_cast<char>(c)).ok() ? 1 : 0;
  }
  EXPECT_EQ(taken, 10 + 2 * 22);
}

TEST(Base32, DoesNotWrap) {
  EXPECT_EQ(good(parse_base32("7ZZZZZZZZZZZZZZZZZZZZZZZZZ")), (Id128{~0ULL, ~0ULL}));
  EXPECT_EQ(parse_base32("80000000000000000000000000").error.fault, Fault::above_128_bits);
}

}  // namespace
}  // namespace idgen
