// 128 bits as 26 digits of Crockford's base 32, the spelling of ULIDs and TypeIDs.
#pragma once

#include <array>
#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kBase32Digits = 26;
inline constexpr std::string_view kUpperAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
inline constexpr std::string_view kLowerAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";

// Writes kBase32Digits characters and no terminator.
constexpr void write_base32(Id128 id, std::string_view alphabet, char* out) {
  // Two runs of 13 digits. The second run's first digit takes one bit from the high half.
  constexpr size_t kRun = kBase32Digits / 2;
  out[kRun] = alphabet[(id.high & 1) << 4 | id.low >> 60];
  out[0] = alphabet[id.high >> 61];
#pragma GCC unroll 12
  for (size_t i = 1; i < kRun; ++i) {
    out[i] = alphabet[id.high >> (61 - 5 * i) & 31];
    out[kRun + i] = alphabet[id.low >> (60 - 5 * i) & 31];
  }
}

inline constexpr uint8_t kNoDigit = 0xFF;
inline constexpr std::array<uint8_t, 256> kBase32Values = [] {
  std::array<uint8_t, 256> values{};
  for (uint8_t& value : values) value = kNoDigit;
  for (uint8_t digit = 0; digit < 32; ++digit) {
    values[static_cast<uint8_t>(kUpperAlphabet[digit])] = digit;
    values[static_cast<uint8_t>(kLowerAlphabet[digit])] = digit;
  }
  return values;
}();

// Takes either case. Crockford reads I and L as 1 and O as 0, but then a typing error would name
// another row, so they are refused.
constexpr Result<Id128> parse_base32(std::string_view text) {
  Id128 id{};
  for (size_t i = 0; i < text.size(); ++i) {
    const uint8_t digit = kBase32Values[static_cast<uint8_t>(text[i])];
    if (digit == kNoDigit) return Error{Fault::not_base32, slice(text, i, 1)};
    id.push(5, digit);
  }
  if (text.size() != kBase32Digits) return size_error(Fault::wrong_length, text, kBase32Digits);
  if (text[0] > '7') return Error{Fault::above_128_bits, slice(text, 0, 1)};
  return id;
}

}  // namespace idgen
