// The UUIDv47 scheme: shows a UUIDv7 as a version 4, by masking its time with a keyed hash of its
// other bits. Those stay as they are, so the same mask takes it back.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ciphers/key.h"
#include "core/formats/id128.h"
#include "core/formats/uuid.h"
#include "core/result.h"

namespace idgen {

// SipHash-2-4 (Aumasson and Bernstein, 2012). It takes a message as little-endian words.
class SipHash {
 public:
  constexpr explicit SipHash(Key key)
      : v0_(key.k0 ^ 0x736f6d6570736575),
        v1_(key.k1 ^ 0x646f72616e646f6d),
        v2_(key.k0 ^ 0x6c7967656e657261),
        v3_(key.k1 ^ 0x7465646279746573) {}

  constexpr void add(uint64_t word) {
    v3_ ^= word;
    round();
    round();
    v0_ ^= word;
  }

  // `rest` holds the up to seven bytes that fill no word, and `size` counts all bytes.
  constexpr uint64_t finish(uint64_t rest, size_t size) {
    add(rest | uint64_t{size} << 56);
    v2_ ^= 0xFF;
    for (int i = 0; i < 4; ++i) round();
    return v0_ ^ v1_ ^ v2_ ^ v3_;
  }

 private:
  static constexpr void mix(uint64_t& sum, uint64_t& term, int bits) {
    sum += term;
    term = rotate_left(term, bits) ^ sum;
  }

  constexpr void round() {
    mix(v0_, v1_, 13);
    mix(v2_, v3_, 16);
    v0_ = rotate_left(v0_, 32);
    mix(v0_, v3_, 21);
    mix(v2_, v1_, 17);
    v2_ = rotate_left(v2_, 32);
  }

  uint64_t v0_, v1_, v2_, v3_;
};

// The hash covers the ID's last ten bytes, with the version and the variant cleared.
constexpr Result<Id128> mask_time(Id128 id, Key key, int from, uint64_t to) {
  if (uuid_version(id) != from) return Error{Fault::not_maskable, {}, 0, 0, from};
  const uint64_t low = id.low & low_bits(62);
  SipHash hash{key};
  hash.add(__builtin_bswap64((id.high & 0xFFF) << 48 | low >> 16));
  const uint64_t mask = hash.finish(__builtin_bswap64(low << 48), 10);
  return with_version({id.high ^ mask << 16, id.low}, to);
}

constexpr Result<Id128> conceal_uuid(Id128 id, Key key) { return mask_time(id, key, 7, 4); }
constexpr Result<Id128> reveal_uuid(Id128 id, Key key) { return mask_time(id, key, 4, 7); }

}  // namespace idgen
