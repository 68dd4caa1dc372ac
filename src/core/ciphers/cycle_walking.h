// What idgen_conceal does to a bigint: it maps the numbers from 0 to 2^63 - 1 onto themselves.
#pragma once

#include <cstdint>

#include "core/ciphers/speck.h"
#include "core/result.h"

namespace idgen {

// Repeats the step until the sign bit is clear, which takes two steps in the mean. It must end,
// because a permutation leads back to `id`.
template <class Step>
constexpr Result<int64_t> walk_cycle(int64_t id, Step step) {
  if (const Error error = check_argument("id", id, INT64_MAX)) return error;
  uint64_t block = step(static_cast<uint64_t>(id));
  while (block >> 63 != 0) block = step(block);
  return static_cast<int64_t>(block);
}

constexpr Result<int64_t> conceal_bigint(int64_t id, const Speck64& speck) {
  return walk_cycle(id, [&](uint64_t block) { return speck.encrypt(block); });
}

constexpr Result<int64_t> reveal_bigint(int64_t id, const Speck64& speck) {
  return walk_cycle(id, [&](uint64_t block) { return speck.decrypt(block); });
}

}  // namespace idgen
