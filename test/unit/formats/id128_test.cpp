#include "core/formats/id128.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Id128, OrderIsByteOrder) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    const Id128 a = random.id();
    const Id128 b = random.one_in(2) ? random.id() : Id128{a.high, random.next()};
    unsigned char bytes[2][kIdBytes];
    store_id(a, bytes[0]);
    store_id(b, bytes[1]);
    ASSERT_EQ(load_id(bytes[0]), a);
    ASSERT_EQ(a < b, std::memcmp(bytes[0], bytes[1], kIdBytes) < 0);
  }
}

}  // namespace
}  // namespace idgen
