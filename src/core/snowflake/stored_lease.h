// The Snowflake lease as it is read from disk.
#pragma once

#include <algorithm>
#include <chrono>

#include "core/units.h"

namespace idgen {

// A time of zero means none.
struct StoredLease {
  // No Snowflake of this database is dated later.
  UnixMs until{};
  // The clock's highest reading when that was written. It decides only when to warn.
  UnixMs clock{};
  // The lease that a dump of 0.1.0 or 0.2.0 has left in a database that has none yet.
  UnixMs from_old_dump{};
};

// A sequence's value as a lease, or zero. Any script can set a sequence, so the value must be a
// time that a clock may have shown: from 2001, when Unix ms reached 13 digits, to five years after
// `now`. A clock that shows a year before 2027 may be any distance behind.
constexpr UnixMs plausible_lease(UnixMs value, UnixMs now) {
  constexpr UnixMs k2001 = unix_ms(1'000'000'000'000);
  constexpr UnixMs k2027 = unix_ms(1'798'761'600'000);
  constexpr Millis kFiveYears = std::chrono::hours{24 * 1826};
  const UnixMs last = std::min(std::max(now, k2027) + kFiveYears, kLastMs);
  return value >= k2001 && value <= last ? value : UnixMs{};
}

}  // namespace idgen
