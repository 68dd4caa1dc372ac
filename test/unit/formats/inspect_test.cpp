#include "core/formats/inspect.h"

#include "support.h"

namespace idgen {
namespace {

TEST(Inspect, SeesThroughWhatSurroundsAnId) {
  for (const char* text :
       {"\"017f22e2-79b0-7cc3-98c4-dc0c0c07398f\",", "{017F22E2-79B0-7CC3-98C4-DC0C0C07398F}",
        "<URN:UUID:017f22e279b07cc398c4dc0c0c07398f>",
        "\xEF\xBB\xBF'01fwhe4ydgfk1shh6w1g60eecf'\r\n",
        "“USER_01FWHE4YDGFK1SHH6W1G60EECF”\xC2\xA0"}) {
    EXPECT_EQ(good(recognize(text)).bits, uuid("017f22e2-79b0-7cc3-98c4-dc0c0c07398f")) << text;
  }
  for (const char* text : {"=\"1541815603606036480\"", "'1541815603606036480",
                           "+1541815603606036480", "01541815603606036480"}) {
    EXPECT_EQ(good(recognize(text)).number, 1541815603606036480) << text;
  }
}

TEST(Inspect, LengthDecidesAmongDigits) {
  EXPECT_EQ(good(recognize(std::string(19, '1'))).kind, Kind::snowflake);
  EXPECT_EQ(good(recognize(std::string(26, '1'))).kind, Kind::ulid);
  EXPECT_EQ(good(recognize(std::string(32, '1'))).kind, Kind::uuid);
  EXPECT_EQ(good(recognize(std::string(24, '1'))).kind, Kind::object_id);
  EXPECT_EQ(good(recognize(std::string(27, '1'))).kind, Kind::ksuid);
  EXPECT_EQ(good(recognize(std::string(27, '0'))).kind, Kind::ksuid);
}

TEST(Inspect, APaddedSnowflakeIsNoOtherKind) {
  for (const size_t zeros : {1, 5, 8}) {
    const std::string text = std::string(zeros, '0') + "1541815603606036480";
    EXPECT_EQ(good(recognize(text)).kind, Kind::snowflake) << text;
  }
}

TEST(Inspect, OnlyVersion7GivesATypeIdATime) {
  const Id128 ulid = good(recognize("01hcj2c9q1kfe2ny0z3957y18v")).bits;
  for (uint64_t version = 0; version < 16; ++version) {
    const auto time = good(pasted_time({Kind::type_id, with_version(ulid, version), 0}));
    EXPECT_EQ(time, version == 7 ? std::optional<UnixUs>{ulid_time(ulid)} : std::nullopt);
  }
}

TEST(Inspect, NamesWhatASpreadsheetDid) {
  const std::pair<const char*, Fault> cases[] = {
      {"1.54182E+18", Fault::rounded_number},
      {"1,54182e18", Fault::rounded_number},
      {"2E+18", Fault::rounded_number},
      {"1.54181560360603648000E+18", Fault::rounded_number},
      {"1541815603606030000.00", Fault::formatted_number},
      {"1,541,815,603,606,030,000", Fault::formatted_number},
      {"9223372036854775808", Fault::number_range},
      {"18446744073709551610", Fault::number_range},
      {"1541815603606030000.0000", Fault::formatted_number},
      {"-5", Fault::number_range},
      {"\"\"", Fault::unknown_kind},
      {"01FWHE4YDGFK1SHH6W1G60EEC", Fault::unknown_kind},
  };
  for (const auto& [text, fault] : cases) EXPECT_EQ(recognize(text).error.fault, fault) << text;
}

}  // namespace
}  // namespace idgen
