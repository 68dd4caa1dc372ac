// The ULID format: 48 bits of Unix milliseconds, then 80 random bits.
#pragma once

#include <string_view>

#include "core/formats/base32.h"
#include "core/formats/hex.h"
#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/formats/timeline.h"
#include "core/result.h"

namespace idgen {

struct UlidFormat {
  static constexpr Timeline timeline = kUnixTimeline;

  // Keeps the lowest 80 bits of `rest`.
  static constexpr Id128 pack(int64_t ms, Id128 rest) {
    return {static_cast<uint64_t>(ms) << 16 | (rest.high & 0xFFFF), rest.low};
  }
  static constexpr Id128 first_id(int64_t ms) { return pack(ms, {0, 0}); }
  static constexpr Id128 last_id(int64_t ms) { return pack(ms, {~0ULL, ~0ULL}); }
};

constexpr UnixMs ulid_time(Id128 id) { return unix_ms(static_cast<int64_t>(id.high >> 16)); }

constexpr Result<Id128> ulid_at(UnixUs at, Id128 rest) {
  const auto tick = kUnixTimeline.tick_at(at);
  if (!tick.ok()) return tick.error;
  return UlidFormat::pack(tick.value, rest);
}

// Longer text, not counting the white space around it, is refused unread.
inline constexpr size_t kMaxIdText = 256;

// Base 32 or the hyphenated UUID spelling, in either case, with any white space around it.
constexpr Result<Id128> parse_ulid(std::string_view text) {
  text = trim(text);
  if (text.size() > kMaxIdText) return size_error(Fault::too_long, text, kMaxIdText);
  return looks_hyphenated(text) ? parse_hex(text) : parse_base32(text);
}

}  // namespace idgen
