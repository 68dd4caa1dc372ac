// Recognises an ID of any kind in text that was pasted from a log, a document or a spreadsheet.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/formats/base32.h"
#include "core/formats/hex.h"
#include "core/formats/ksuid.h"
#include "core/formats/object_id.h"
#include "core/formats/text.h"
#include "core/formats/typeid.h"
#include "core/formats/ulid.h"
#include "core/formats/uuid.h"
#include "core/formats/xid.h"
#include "core/result.h"

namespace idgen {

enum class Kind : uint8_t { uuid, ulid, type_id, snowflake, ksuid, xid, object_id };

constexpr bool has_128_bits(Kind kind) { return kind < Kind::snowflake; }

struct PastedId {
  Kind kind;
  Id128 bits;      // if it has_128_bits()
  int64_t number;  // a Snowflake
  UnixMs time{};   // the kinds after it
};

namespace pasted {

// Takes off one layer of what surrounds an ID. Returns false if there was none.
constexpr bool peel(std::string_view& text) {
  constexpr std::string_view kPairs[][2] = {
      {"\"", "\""}, {"=\"", "\""}, {"'", "'"}, {"`", "`"}, {"{", "}"},        {"(", ")"},
      {"[", "]"},   {"<", ">"},    {"“", "”"}, {"‘", "’"}, {"objectid(", ")"}};
  for (const auto& pair : kPairs) {
    std::string_view inner = text;
    if (eat_prefix(inner, pair[0]) && eat_suffix(inner, pair[1])) {
      text = inner;
      return true;
    }
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  // A lone apostrophe is how a spreadsheet marks a cell as text.
  return eat_suffix(text, ",") || eat_suffix(text, ";") || eat_suffix(text, kNoBreakSpace) ||
         eat_prefix(text, kNoBreakSpace) || eat_prefix(text, kByteOrderMark) ||
         eat_prefix(text, "urn:uuid:") || eat_prefix(text, "'");
}

// Such as 1.54182E+18, or 1,54182E+18 where the comma is the decimal mark.
constexpr bool is_scientific(std::string_view text) {
  if (eat_digits(text).empty()) return false;
  const bool fraction = eat_prefix(text, ".") || eat_prefix(text, ",");
  eat_digits(text);
  if (!eat_prefix(text, "e")) return false;
  const bool sign = eat_prefix(text, "+");
  return (fraction || sign) && !eat_digits(text).empty() && text.empty();
}

constexpr Result<PastedId> as_kind(Kind kind, Result<Id128> bits) {
  if (!bits.ok()) return bits.error;
  return PastedId{kind, bits.value, 0};
}

constexpr Result<PastedId> parse_decimal(std::string_view text) {
  std::string_view digits = text;
  const bool negative = eat_prefix(digits, "-");
  if (!negative) eat_prefix(digits, "+");
  const auto in_number = [](char c) { return is_digit(c) || c == '.' || c == ',' || c == ' '; };
  if (digits.empty() || !is_digit(digits[0]) || !first_not(digits, in_number).empty()) {
    return Error{Fault::unknown_kind, text};
  }
  if (!first_not(digits, is_digit).empty()) return Error{Fault::formatted_number, text};
  const auto number = parse_number(digits, INT64_MAX);
  if (negative || !number) return Error{Fault::number_range, text};
  return PastedId{Kind::snowflake, {}, *number};
}

constexpr Result<PastedId> as_kind(Kind kind, Result<UnixMs> time) {
  if (!time.ok()) return time.error;
  return PastedId{kind, {}, 0, time.value};
}

// Digits alone could be of any of these kinds. Zeros may pad a Snowflake to any length. An unsigned
// number has up to 20 digits, while every xid since 2012 starts with a letter.
constexpr Result<PastedId> parse_number_or_other(std::string_view text) {
  const auto number = parse_decimal(text);
  const Fault fault = number.error.fault;
  if (number.value.number > 0 || fault == Fault::formatted_number) return number;
  if (text.size() == kKsuidDigits) {
    const auto id = parse_ksuid(text);
    return id.ok() ? as_kind(Kind::ksuid, ksuid_time(id.value)) : id.error;
  }
  if (text.size() == kObjectIdDigits) return as_kind(Kind::object_id, object_id_time(text));
  if (text.size() == kXidDigits && fault != Fault::number_range)
    return as_kind(Kind::xid, xid_time(text));
  return number;
}

}  // namespace pasted

// 26 digits with no prefix count as a ULID, although they are a TypeID too.
constexpr Result<PastedId> recognize(std::string_view text) {
  text = trim(text);
  if (text.size() > kMaxIdText) return size_error(Fault::too_long, text, kMaxIdText);
  while (pasted::peel(text)) text = trim(text);

  if (pasted::is_scientific(text)) return Error{Fault::rounded_number, text};
  if (text.find('_') != kNotFound) {
    const auto id = parse_typeid(text, Case::any);
    if (!id.ok()) return id.error;
    return PastedId{Kind::type_id, id.value.uuid, 0};
  }
  if (looks_hyphenated(text) || text.size() == kHexDigits) {
    return pasted::as_kind(Kind::uuid, parse_hex(text));
  }
  if (text.size() == kBase32Digits) return pasted::as_kind(Kind::ulid, parse_base32(text));
  return pasted::parse_number_or_other(text);
}

// Empty for a UUID that holds no time. A Snowflake has none without its layout.
constexpr Result<std::optional<UnixUs>> pasted_time(PastedId id) {
  if (id.kind == Kind::snowflake) return Error{Fault::needs_layout};
  if (!has_128_bits(id.kind)) return std::optional<UnixUs>{id.time};
  if (id.kind == Kind::ulid) return std::optional<UnixUs>{ulid_time(id.bits)};
  // A prefixed ULID passes for a TypeID, and its random bits may spell any version. Version 7 has
  // its time where a ULID does, so that reading alone is right for both.
  if (id.kind == Kind::type_id && uuid_version(id.bits) != 7) return std::optional<UnixUs>{};
  return has_time(id.bits) ? std::optional{uuid_time(id.bits)} : std::nullopt;
}

}  // namespace idgen
