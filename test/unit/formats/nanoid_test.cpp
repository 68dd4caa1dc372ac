#include "core/formats/nanoid.h"

#include <map>

#include "support.h"

namespace idgen {
namespace {

Result<Alphabet> of_bytes(std::string_view text) {
  return Alphabet::parse(text, [](const char* /*start*/) { return size_t{1}; });
}

std::string first_bytes(size_t count) {
  std::string text;
  while (text.size() < count) text.push_back(static_cast<char>(text.size()));
  return text;
}

template <class Random>
std::string drawn(const Alphabet& alphabet, size_t size, Random& random) {
  std::string text(size * Alphabet::kMaxLetterBytes, ' ');
  text.resize(alphabet.draw(size, random, text.data()));
  return text;
}

TEST(NanoId, EveryAlphabetSizeIsUniform) {
  Seeded random;
  for (size_t letters = 2; letters <= Alphabet::kMaxLetters; ++letters) {
    constexpr double kEach = 200;
    std::map<char, double> seen;
    const Alphabet alphabet = good(of_bytes(first_bytes(letters)));
    for (const char c : drawn(alphabet, letters * static_cast<size_t>(kEach), random)) ++seen[c];
    double chi_squared = 0;
    for (const auto& [letter, times] : seen)
      chi_squared += (times - kEach) * (times - kEach) / kEach;
    ASSERT_EQ(seen.size(), letters);
    // Chance fails this less than once in 10^9. Folding the excess back fails it at most sizes.
    ASSERT_LT(chi_squared, 2.0 * static_cast<double>(letters) + 45) << letters << " letters";
  }
}

TEST(NanoId, NoBitIsUsedTwiceOrMadeUp) {
  // Five letters take three bits each. So 5, 6 and 7 are thrown away, and so is the 64th bit.
  FixedBits random{
      0b0'001'111'111'111'111'111'111'111'111'111'111'111'111'111'111'010'110'101'100'011'000};
  EXPECT_EQ(drawn(good(of_bytes("abcde")), 7, random), "adecbad");
}

TEST(NanoId, LettersMayHaveSeveralBytes) {
  const auto pairs = [](const char* start) { return size_t{is_upper(*start) ? 2U : 1U}; };
  FixedBits random{0b11'10'01'00};
  EXPECT_EQ(drawn(good(Alphabet::parse("AxBxxAy", pairs)), 4, random), "AxBxxAy");
  const std::string_view twice = "AxBxAx";
  EXPECT_EQ(position(Alphabet::parse(twice, pairs).error, twice), 5);
}

TEST(NanoId, RefusesTooFewLettersAndTooMany) {
  for (const size_t letters : {0, 1, 257}) {
    EXPECT_EQ(of_bytes(first_bytes(letters)).error.fault, Fault::letter_count) << letters;
  }
}

}  // namespace
}  // namespace idgen
