// Segment's KSUID: 32 bits of seconds and 128 random bits, written as 27 digits of base 62.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/formats/timeline.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kKsuidDigits = 27;
inline constexpr std::string_view kBase62 =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
inline constexpr Timeline kKsuidTimeline{unix_ms(1'400'000'000'000), Millis{1000}, UINT32_MAX};

// The highest word first, which is the time.
using Ksuid = std::array<uint32_t, 5>;

constexpr UnixMs ksuid_time(const Ksuid& id) { return kKsuidTimeline.start_of(id[0]); }

constexpr Result<Ksuid> ksuid_at(UnixUs at, Id128 rest) {
  const auto tick = kKsuidTimeline.tick_at(at);
  if (!tick.ok()) return tick.error;
  const auto word = [](uint64_t bits) { return static_cast<uint32_t>(bits); };
  return Ksuid{static_cast<uint32_t>(tick.value), word(rest.high >> 32), word(rest.high),
               word(rest.low >> 32), word(rest.low)};
}

template <size_t Digits>
constexpr void write_base62(uint32_t number, char* out) {
#pragma GCC unroll 5
  for (size_t i = 1; i <= Digits; ++i, number /= 62) out[Digits - i] = kBase62[number % 62];
}

// Writes kKsuidDigits characters and no terminator.
constexpr void write_ksuid(Ksuid id, char* out) {
  // Each long division yields five digits: the most whose remainder fits a word.
  constexpr uint64_t kFiveDigits = 916'132'832;
#pragma GCC unroll 5
  for (size_t done = 0; done < 5; ++done) {
    uint64_t rest = 0;
    // From the second on, each division has left one more word at zero.
#pragma GCC unroll 5
    for (size_t i = done == 0 ? 0 : done - 1; i < id.size(); ++i) {
      rest = rest << 32 | id[i];
      id[i] = static_cast<uint32_t>(rest / kFiveDigits);
      rest %= kFiveDigits;
    }
    write_base62<5>(static_cast<uint32_t>(rest), out + kKsuidDigits - 5 * (done + 1));
  }
  write_base62<2>(id.back(), out);
}

// The case of a letter counts.
constexpr Result<Ksuid> parse_ksuid(std::string_view text) {
  const std::string_view bad = first_not(text, is_alnum);
  if (!bad.empty()) return Error{Fault::not_base62, bad};
  if (text.size() != kKsuidDigits) return size_error(Fault::wrong_length, text, kKsuidDigits);
  Ksuid id{};
  for (const char c : text) {
    uint64_t carry = kBase62.find(c);
    for (size_t i = id.size(); i-- > 0; carry >>= 32) {
      carry += uint64_t{id[i]} * 62;
      id[i] = static_cast<uint32_t>(carry);
    }
    if (carry != 0) return Error{Fault::above_160_bits, text};
  }
  return id;
}

}  // namespace idgen
