// A secret key, and the rotation that every cipher here is built on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/formats/id128.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kKeyBytes = 16;

// Bytes 0 to 7 and bytes 8 to 15, each little-endian.
struct Key {
  uint64_t k0;
  uint64_t k1;
};

// The error holds no part of the key.
inline Result<Key> read_key(std::string_view bytes) {
  if (bytes.size() != kKeyBytes) {
    return Error{Fault::key_size, {}, static_cast<int64_t>(bytes.size()), 0, kKeyBytes};
  }
  const Id128 halves = load_id(reinterpret_cast<const unsigned char*>(bytes.data()));
  return Key{__builtin_bswap64(halves.high), __builtin_bswap64(halves.low)};
}

// By at least one bit, and by less than the word's width.
template <class Word>
constexpr Word rotate_left(Word word, int bits) {
  return word << bits | word >> (8 * static_cast<int>(sizeof(Word)) - bits);
}

}  // namespace idgen
