// A *position* is Unix time in 1/65536 ms. Each Snowflake has one, which means the same in every
// layout: see stream.h.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/formats/id128.h"
#include "core/units.h"

namespace idgen {

static_assert(std::atomic<uint64_t>::is_always_lock_free, "processes share these atomics");

inline constexpr size_t kCacheLine = 64;
inline constexpr int kPositionBits = 16;

constexpr uint64_t first_position(UnixMs time) {
  return static_cast<uint64_t>(count(time)) << kPositionBits;
}
constexpr uint64_t last_position(UnixMs time) {
  return first_position(time) | low_bits(kPositionBits);
}
constexpr UnixMs position_time(uint64_t position) {
  return unix_ms(static_cast<int64_t>(position >> kPositionBits));
}

}  // namespace idgen
