#include "core/generators/random_pool.h"

#include <set>
#include <stdexcept>
#include <vector>

#include "support.h"

namespace idgen {
namespace {

// Numbers each word that it gives, so that a word used twice shows.
struct NumberedWords {
  static inline uint64_t words = 0;
  static inline std::vector<size_t> fills;
  static inline bool broken = false;

  static void fill(void* bytes, size_t size) {
    if (broken) throw std::runtime_error{"no entropy"};
    fills.push_back(size);
    for (size_t i = 0; i < size / 8; ++i) static_cast<uint64_t*>(bytes)[i] = ++words;
  }
};

TEST(RandomPool, StartsSmallAndUsesNoWordTwiceEvenAfterAFailure) {
  RandomPool<NumberedWords> pool;
  std::set<uint64_t> seen;
  int failures = 0;
  for (int i = 0; i < kTrials; ++i) {
    NumberedWords::broken = i % 3 == 1;
    try {
      const uint64_t word = pool.next();
      ASSERT_TRUE(word != 0 && seen.insert(word).second);
    } catch (const std::runtime_error&) {
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
  EXPECT_EQ(NumberedWords::fills.front(), 32U);
  EXPECT_EQ(NumberedWords::fills.back(), 8192U);
}

}  // namespace
}  // namespace idgen
