// Numbers of several 32-bit words, written in base 62 with a fixed number of digits.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace idgen {

inline constexpr std::string_view kBase62 =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// The highest word first.
template <size_t Words>
using Wide = std::array<uint32_t, Words>;

// The fewest digits that hold so many words. A digit holds 5.954 bits.
constexpr size_t base62_digits(size_t words) { return 32'000 * words / 5954 + 1; }

// 62^5: five digits are the most that fit a word.
inline constexpr uint64_t kFiveDigits = 916'132'832;

// 62 for a character that is no digit.
inline constexpr auto kBase62Values = [] {
  std::array<uint8_t, 256> values{};
  for (uint8_t& value : values) value = 62;
  for (uint8_t i = 0; i < 62; ++i) values[static_cast<unsigned char>(kBase62[i])] = i;
  return values;
}();

constexpr uint32_t base62_value(char c) { return kBase62Values[static_cast<unsigned char>(c)]; }

template <size_t Digits>
constexpr void write_base62_word(uint32_t number, char* out) {
#pragma GCC unroll 5
  for (size_t i = 1; i <= Digits; ++i, number /= 62) out[Digits - i] = kBase62[number % 62];
}

// Writes base62_digits(Words) characters and no terminator.
template <size_t Words>
constexpr void write_base62(Wide<Words> number, char* out) {
  constexpr size_t kDigits = base62_digits(Words);
  // Each long division yields five digits.
#pragma GCC unroll 5
  for (size_t done = 0; done < Words; ++done) {
    uint64_t rest = 0;
    // From the second on, each division has left one more word at zero.
#pragma GCC unroll 5
    for (size_t i = done == 0 ? 0 : done - 1; i < Words; ++i) {
      rest = rest << 32 | number[i];
      number[i] = static_cast<uint32_t>(rest / kFiveDigits);
      rest %= kFiveDigits;
    }
    write_base62_word<5>(static_cast<uint32_t>(rest), out + kDigits - 5 * (done + 1));
  }
  write_base62_word<kDigits - 5 * Words>(number.back(), out);
}

// Nothing for text of another length, a character that is no digit, or a number that is too large.
template <size_t Words>
constexpr std::optional<Wide<Words>> parse_base62(std::string_view text) {
  constexpr size_t kDigits = base62_digits(Words);
  if (text.size() != kDigits) return std::nullopt;
  Wide<Words> number{};
  // Five digits at a time, after those that are left over.
#pragma GCC unroll 6
  for (size_t at = 0, end = kDigits - 5 * Words; at < kDigits; end += 5) {
    uint64_t carry = 0;
#pragma GCC unroll 5
    for (; at < end; ++at) {
      if (base62_value(text[at]) == 62) return std::nullopt;
      carry = carry * 62 + base62_value(text[at]);
    }
#pragma GCC unroll 5
    for (size_t i = 1; i <= Words; ++i, carry >>= 32) {
      carry += number[Words - i] * kFiveDigits;
      number[Words - i] = static_cast<uint32_t>(carry);
    }
    if (carry != 0) return std::nullopt;
  }
  return number;
}

}  // namespace idgen
