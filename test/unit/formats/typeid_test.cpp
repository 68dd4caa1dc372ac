#include "core/formats/typeid.h"

#include "support.h"

namespace idgen {
namespace {

TEST(TypeId, RoundTrips) {
  Seeded random;
  for (const std::string& prefix : {std::string{}, std::string{"a"}, std::string{"sales__order"},
                                    std::string(kMaxPrefix, 'z')}) {
    char text[kMaxTypeId];
    const Id128 id = random.id();
    const TypeId read = good(parse_typeid({text, good(write_typeid({prefix, id}, text))}));
    EXPECT_EQ(read.prefix, prefix);
    EXPECT_EQ(read.uuid, id);
  }
}

TEST(TypeId, IsStrict) {
  const std::string suffix = "01fwhe4ydgfk1shh6w1g60eecf";
  const std::pair<std::string, Fault> cases[] = {
      {"User_" + suffix, Fault::prefix_character},
      {"v2_" + suffix, Fault::prefix_character},
      {" user_" + suffix, Fault::prefix_character},
      {"_" + suffix, Fault::prefix_underscore},
      {"_user_" + suffix, Fault::prefix_underscore},
      {"user__" + suffix, Fault::prefix_underscore},
      {std::string(64, 'a') + "_" + suffix, Fault::prefix_too_long},
      {std::string(999, 'a'), Fault::too_long},
      {"user_" + suffix + "0", Fault::wrong_length},
      {"user_", Fault::wrong_length},
      {"user_01FWHE4YDGFK1SHH6W1G60EECF", Fault::not_lower_case},
      {"user_81fwhe4ydgfk1shh6w1g60eecf", Fault::above_128_bits},
      {"user_01fwhe4ydgfk1shh6w1g60eecu", Fault::not_base32},
  };
  for (const auto& [text, fault] : cases) EXPECT_EQ(parse_typeid(text).error.fault, fault) << text;
}

}  // namespace
}  // namespace idgen
