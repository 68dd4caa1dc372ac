// The 128 bits behind a UUID, a ULID or a TypeID.
#pragma once

#include <cstdint>
#include <cstring>

namespace idgen {

struct Id128 {
  uint64_t high;
  uint64_t low;

  // Moves the number up by `bits` (1 to 63) and puts `digit` in the gap.
  constexpr void push(int bits, uint64_t digit) {
    high = high << bits | low >> (64 - bits);
    low = low << bits | digit;
  }

  friend constexpr bool operator==(Id128 a, Id128 b) { return a.high == b.high && a.low == b.low; }
  friend constexpr bool operator<(Id128 a, Id128 b) {
    return a.high != b.high ? a.high < b.high : a.low < b.low;
  }
};

inline constexpr size_t kIdBytes = 16;

// The lowest `bits` bits, for 0 to 63.
constexpr uint64_t low_bits(int bits) { return (uint64_t{1} << bits) - 1; }

constexpr uint32_t high_word(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }
constexpr uint32_t low_word(uint64_t bits) { return static_cast<uint32_t>(bits); }
constexpr uint64_t join_words(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }

constexpr uint64_t big_endian(uint64_t value) {
  return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? value : __builtin_bswap64(value);
}

inline Id128 load_id(const unsigned char* bytes) {
  Id128 id{};
  std::memcpy(&id, bytes, kIdBytes);
  return {big_endian(id.high), big_endian(id.low)};
}

inline void store_id(Id128 id, unsigned char* bytes) {
  const Id128 stored{big_endian(id.high), big_endian(id.low)};
  std::memcpy(bytes, &stored, kIdBytes);
}

}  // namespace idgen
