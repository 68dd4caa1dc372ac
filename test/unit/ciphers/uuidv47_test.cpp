#include "core/ciphers/uuidv47.h"

#include "support.h"

namespace idgen {
namespace {

using namespace std::string_view_literals;

// The reference implementation's: the key is the bytes 0 to 15, and a message the bytes from 0 up.
TEST(SipHash, ThePublishedVectors) {
  constexpr uint64_t kByLength[] = {
      0x726fdb47dd0e0e31, 0x74f839c593dc67fd, 0x0d6c8009d9a94f5a, 0x85676696d7fb7e2d,
      0xcf2794e0277187b7, 0x18765564cd99a68d, 0xcbc9466e58fee3ce, 0xab0200f58b01d137,
      0x93f5f5799a932462, 0x9e0082df0ba9e4b0, 0x7a5dbbc594ddb9f3, 0xf4b32f46226bada7,
      0x751e8fbc860ee5fb, 0x14ea5627c0843d90, 0xf723ca908e7af2ee, 0xa129ca6149be45e5};
  constexpr Key kCounting{0x0706050403020100, 0x0f0e0d0c0b0a0908};
  for (size_t size = 0; size < std::size(kByLength); ++size) {
    SipHash hash{kCounting};
    if (size >= 8) hash.add(kCounting.k0);
    const uint64_t word = size >= 8 ? kCounting.k1 : kCounting.k0;
    EXPECT_EQ(hash.finish(word & low_bits(8 * static_cast<int>(size % 8)), size), kByLength[size]);
  }
}

TEST(Uuidv47, GivesWhatOtherLibrariesDo) {
  const Key key =
      good(read_key("\0\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"sv));
  EXPECT_EQ(good(conceal_uuid(uuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f"), key)),
            uuid("f17f62b4-77d6-4cc3-98c4-dc0c0c07398f"));
  EXPECT_EQ(good(conceal_uuid(uuid("00000000-0000-7000-8000-000000000000"), key)),
            uuid("0f68715f-58e3-4000-8000-000000000000"));
}

TEST(Uuidv47, EachWayUndoesTheOtherAndRefusesOtherVersions) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Key key{random.next(), random.next()};
    const Id128 v7 = with_version(random.id(), 7);
    const Id128 v4 = with_version(random.id(), 4);
    EXPECT_EQ(good(reveal_uuid(good(conceal_uuid(v7, key)), key)), v7);
    EXPECT_EQ(good(conceal_uuid(good(reveal_uuid(v4, key)), key)), v4);
    const Id128 any = random.id();
    EXPECT_EQ(conceal_uuid(any, key).ok(), uuid_version(any) == 7);
    EXPECT_EQ(reveal_uuid(any, key).ok(), uuid_version(any) == 4);
  }
}

TEST(Key, HasExactlySixteenBytes) {
  for (size_t size = 0; size < 40; ++size) {
    EXPECT_EQ(read_key(std::string(size, 'k')).ok(), size == 16);
  }
}

}  // namespace
}  // namespace idgen
