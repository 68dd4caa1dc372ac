#include "core/formats/hex.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Hex, ReadsBothSpellings) {
  const Id128 id{0x017f22e279b07cc3, 0x98c4dc0c0c07398f};
  EXPECT_EQ(uuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f"), id);
  EXPECT_EQ(uuid("017F22E279B07CC398C4DC0C0C07398F"), id);
}

TEST(Hex, NamesTheFault) {
  EXPECT_EQ(parse_hex("017f22e2-79b0-7cc3-98c4-dc0c0c07398").error.fault, Fault::wrong_length);
  EXPECT_EQ(parse_hex("017f22e2-79b0-7cc3-98c4-dc0c0c07398f0").error.fault, Fault::wrong_length);
  EXPECT_EQ(parse_hex("017f22e2-79b07-cc3-98c4-dc0c0c07398f").error.fault, Fault::missing_hyphen);
  EXPECT_EQ(parse_hex("017f22e2-79b0-7cc3-98c4-dc0c0c07398g").error.part, "g");
}

}  // namespace
}  // namespace idgen
