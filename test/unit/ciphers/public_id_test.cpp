#include "core/ciphers/public_id.h"

#include <array>
#include <set>

#include "support.h"

namespace idgen {
namespace {

constexpr Key kSecret{0x7766554433221100, 0xffeeddccbbaa9988};

template <class Id>
std::string shown(Id id, std::string_view prefix, Key secret = kSecret, size_t place = 0) {
  char text[kMaxPublicId];
  const Id enciphered = public_id_cipher<Id>(secret, prefix).encrypt(id);
  return {text, write_public_id<Id>({place, enciphered}, prefix, text)};
}

std::string random_prefix(Seeded& random) {
  std::string prefix(static_cast<size_t>(random.between(0, kMaxPrefix)), ' ');
  for (size_t i = 0; i < prefix.size(); ++i) {
    const bool inner = i > 0 && i + 1 < prefix.size();
    prefix[i] = inner && random.one_in(8) ? '_' : static_cast<char>(random.between('a', 'z'));
  }
  return prefix;
}

template <class Id>
void expect_round_trip(Id id, Seeded& random) {
  const Key secret{random.next(), random.next()};
  const std::string prefix = random_prefix(random);
  const auto place = static_cast<size_t>(random.between(0, kMaxKeys - 1));
  const std::string text = shown(id, prefix, secret, place);
  const auto read = parse_public_id<Id>(text, prefix).value_or(PublicId<Id>{kMaxKeys, {}});
  EXPECT_EQ(read.place, place) << text;
  EXPECT_EQ(public_id_cipher<Id>(secret, prefix).decrypt(read.enciphered), id);
  EXPECT_FALSE(parse_public_id<Id>(text, prefix + "a"));
}

// People keep these texts, so they can never change.
TEST(PublicId, HasTheValuesOfTheReference) {
  const Key derived = public_id::derive_key(kSecret, 8, "ord");
  EXPECT_EQ((Id128{derived.k1, derived.k0}), (Id128{0x5807fa166b312a2c, 0x925c07ac2b4f055f}));
  EXPECT_EQ(shown(uint64_t{1}, "ord"), "ord_0CUvsSBkrRXd");
  EXPECT_EQ(shown(uuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f"), "sales_order_line", kSecret, 1),
            "sales_order_line_163pY1BRyBu3BwyfiSaBh1W");
}

TEST(PublicId, RoundTripsUnderAnyPrefixKeyAndPlace) {
  Seeded random;
  for (int i = 0; i < kTrials / 10; ++i) {
    expect_round_trip(random.next(), random);
    expect_round_trip(random.id(), random);
  }
}

TEST(PublicId, EachBitOfTheIdChangesEachBitOfTheBlockHalfOfTheTime) {
  constexpr int kSamples = 200;
  Seeded random;
  const auto cipher = public_id_cipher<Id128>(kSecret, "ord");
  for (int bit = 0; bit < 128; ++bit) {
    std::array<int, 128> changes{};
    for (int i = 0; i < kSamples; ++i) {
      Id128 id = random.id();
      const Id128 before = cipher.encrypt(id);
      (bit < 64 ? id.low : id.high) ^= uint64_t{1} << bit % 64;
      const Id128 after = cipher.encrypt(id);
      for (size_t out = 0; out < 64; ++out) {
        changes[out] += static_cast<int>((before.low ^ after.low) >> out & 1);
        changes[out + 64] += static_cast<int>((before.high ^ after.high) >> out & 1);
      }
    }
    // Seven standard deviations.
    for (const int count : changes) ASSERT_NEAR(count, kSamples / 2.0, 50);
  }
}

TEST(PublicId, EveryLetterOfThePrefixAndTheSizeOfTheIdChangeTheKey) {
  std::set<std::pair<uint64_t, uint64_t>> seen;
  const auto is_new = [&](const std::string& prefix, size_t id_bytes) {
    const Key key = public_id::derive_key(kSecret, id_bytes, prefix);
    return seen.insert({key.k0, key.k1}).second;
  };
  for (size_t size = 0; size <= kMaxPrefix; ++size) {
    const std::string plain(size, 'a');
    EXPECT_TRUE(is_new(plain, 8) && is_new(plain, 16));
    for (size_t i = 0; i < size; ++i) EXPECT_TRUE(is_new(std::string{plain}.replace(i, 1, "b"), 8));
  }
}

TEST(PublicId, RefusesABlockThatIsTooLarge) {
  const auto largest = parse_public_id<uint64_t>("0LygHa16AHYF", "");
  EXPECT_EQ(largest.value_or(PublicId<uint64_t>{}).enciphered, UINT64_MAX);
  EXPECT_FALSE(parse_public_id<uint64_t>("0LygHa16AHYG", ""));
  EXPECT_TRUE(parse_public_id<Id128>("07n42DGM5Tflk9n8mt7Fhc7", ""));
  EXPECT_FALSE(parse_public_id<Id128>("07n42DGM5Tflk9n8mt7Fhc8", ""));
  EXPECT_FALSE(parse_public_id<Id128>("0zzzzzzzzzzzzzzzzzzzzzz", ""));
}

}  // namespace
}  // namespace idgen
