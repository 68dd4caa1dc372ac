// Maps the numbers from 0 to 2^63 - 1 onto themselves under a key, with the block cipher
// Speck64/128 (Beaulieu and others, 2013).
#pragma once

#include <cstdint>

#include "core/ciphers/key.h"
#include "core/result.h"

namespace idgen {

class Speck {
 public:
  // The key schedule is the cipher's own round, with the round's number for a key.
  constexpr explicit Speck(Key key) {
    uint32_t current = low(key.k0);
    uint32_t rest[] = {high(key.k0), low(key.k1), high(key.k1)};
    for (uint32_t i = 0; i < kRounds; ++i) {
      round_keys_[i] = current;
      round(rest[i % 3], current, i);
    }
  }

  [[nodiscard]] constexpr uint64_t encrypt(uint64_t block) const {
    uint32_t x = high(block);
    uint32_t y = low(block);
    for (const uint32_t key : round_keys_) round(x, y, key);
    return uint64_t{x} << 32 | y;
  }

  [[nodiscard]] constexpr uint64_t decrypt(uint64_t block) const {
    uint32_t x = high(block);
    uint32_t y = low(block);
    for (uint32_t i = kRounds; i > 0; --i) {
      y = rotate_left(y ^ x, 32 - 3);
      x = rotate_left((x ^ round_keys_[i - 1]) - y, 8);
    }
    return uint64_t{x} << 32 | y;
  }

  constexpr Result<int64_t> conceal(int64_t id) const { return walk<&Speck::encrypt>(id); }
  constexpr Result<int64_t> reveal(int64_t id) const { return walk<&Speck::decrypt>(id); }

 private:
  static constexpr uint32_t kRounds = 27;

  static constexpr uint32_t high(uint64_t word) { return static_cast<uint32_t>(word >> 32); }
  static constexpr uint32_t low(uint64_t word) { return static_cast<uint32_t>(word); }

  static constexpr void round(uint32_t& x, uint32_t& y, uint32_t key) {
    x = (rotate_left(x, 32 - 8) + y) ^ key;
    y = rotate_left(y, 3) ^ x;
  }

  // Repeats the step until the sign bit is clear, which takes two steps in the mean. It must end,
  // because a permutation leads back to `id`.
  template <uint64_t (Speck::*Step)(uint64_t) const>
  constexpr Result<int64_t> walk(int64_t id) const {
    if (const Error error = check_argument("id", id, INT64_MAX)) return error;
    uint64_t block = (this->*Step)(static_cast<uint64_t>(id));
    while (block >> 63 != 0) block = (this->*Step)(block);
    return static_cast<int64_t>(block);
  }

  uint32_t round_keys_[kRounds] = {};
};

}  // namespace idgen
