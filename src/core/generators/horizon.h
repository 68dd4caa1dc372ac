// Bounds how far IDs that several sessions share may run ahead of the clock.
//
// No ID is dated past the horizon. It moves to one second past the wall clock. While the wall clock
// is behind or frozen it moves at the pace of the monotonic clock instead, so that IDs keep their
// full rate but never gain on real time.
#pragma once

#include <algorithm>

#include "core/units.h"

namespace idgen {

inline constexpr Millis kMaxBorrow{1000};

// A caller who has used up the borrowed second waits until the horizon can move this far. For
// Snowflakes each such move costs a WAL flush.
inline constexpr Millis kMinAdvance{100};

// The furthest that a lease leads a sound clock. It is extended to kMaxBorrow ahead, and after a
// start it may move one step more without waiting. A start takes longer than a step, so those steps
// do not add up.
inline constexpr Millis kSoundLead = kMaxBorrow + kMinAdvance;

struct Horizon {
  UnixMs until;
  SteadyMs moved_at;
};

struct Advance {
  Horizon horizon;
  Millis wait;  // above zero: nothing moved, ask again after this long
};

// How far the horizon may move now, for an ID dated `needed`. Read `wall` before `steady`, so that
// a pause between the two readings cannot add to the allowance.
constexpr UnixMs allowed_until(Horizon horizon, UnixMs needed, UnixMs wall, SteadyMs steady) {
  const UnixMs paced = std::min(horizon.until + (steady - horizon.moved_at), needed + kMaxBorrow);
  return std::max(wall + kMaxBorrow, paced);
}

// `needed` lies past the horizon.
constexpr Advance advance(Horizon horizon, UnixMs needed, UnixMs wall, SteadyMs steady) {
  const UnixMs allowed = allowed_until(horizon, needed, wall, steady);
  const UnixMs wanted = std::max(needed, horizon.until + kMinAdvance);
  if (allowed < wanted) return {horizon, std::min(wanted - allowed, kMaxBorrow)};
  return {{allowed, steady}, Millis{0}};
}

}  // namespace idgen
