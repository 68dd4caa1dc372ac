// Segment's KSUID: 32 bits of seconds and 128 random bits, written as 27 digits of base 62.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/formats/base62.h"
#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/formats/timeline.h"
#include "core/result.h"

namespace idgen {

inline constexpr Timeline kKsuidTimeline{unix_ms(1'400'000'000'000), Millis{1000}, UINT32_MAX};

// The first word is the time.
using Ksuid = Wide<5>;
inline constexpr size_t kKsuidDigits = base62_digits(5);

constexpr UnixMs ksuid_time(const Ksuid& id) { return kKsuidTimeline.start_of(id[0]); }

constexpr Result<Ksuid> ksuid_at(UnixUs at, Id128 rest) {
  const auto tick = kKsuidTimeline.tick_at(at);
  if (!tick.ok()) return tick.error;
  return Ksuid{static_cast<uint32_t>(tick.value), high_word(rest.high), low_word(rest.high),
               high_word(rest.low), low_word(rest.low)};
}

// The case of a letter counts.
constexpr Result<Ksuid> parse_ksuid(std::string_view text) {
  const std::string_view bad = first_not(text, is_alnum);
  if (!bad.empty()) return Error{Fault::not_base62, bad};
  if (text.size() != kKsuidDigits) return size_error(Fault::wrong_length, text, kKsuidDigits);
  const auto id = parse_base62<5>(text);
  if (!id) return Error{Fault::above_160_bits, text};
  return *id;
}

}  // namespace idgen
