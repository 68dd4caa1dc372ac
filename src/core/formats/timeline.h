// The ticks that an ID format divides time into, and the IDs that belong to a time or a period.
//
// A Format has a `timeline`, and first_id(tick) and last_id(tick): the ends of one tick's IDs.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/result.h"
#include "core/units.h"

namespace idgen {

struct Timeline {
  UnixMs epoch;
  Millis tick;
  int64_t last_tick;

  [[nodiscard]] constexpr UnixMs start_of(int64_t n) const { return epoch + tick * n; }
  // The first time that no longer fits.
  [[nodiscard]] constexpr UnixMs end() const { return start_of(last_tick + 1); }

  // The tick that holds `at`: -1 for any earlier time, last_tick + 1 for any later one.
  [[nodiscard]] constexpr int64_t nearest_tick(UnixUs at) const {
    if (at < epoch) return -1;
    return at >= end() ? last_tick + 1 : (at - epoch) / tick;
  }

  [[nodiscard]] constexpr Error range_error(UnixUs at) const {
    return time_error(at, epoch, end() - Micros{1});
  }

  constexpr Result<int64_t> tick_at(UnixUs at) const {
    if (at < epoch || at >= end()) return range_error(at);
    return nearest_tick(at);
  }
};

// UUIDv7 and ULID: 48 bits of milliseconds since 1970.
inline constexpr Timeline kUnixTimeline{UnixMs{}, Millis{1}, count(kLastMs)};

enum class End : uint8_t { first, last };

// One end of the IDs of the tick that holds `at`, or the format's nearest ID if no tick does.
template <class Format>
constexpr auto bound_at(const Format& format, UnixUs at, End end) {
  const int64_t tick = format.timeline.nearest_tick(at);
  if (tick < 0) return format.first_id(0);
  if (tick > format.timeline.last_tick) return format.last_id(format.timeline.last_tick);
  return end == End::first ? format.first_id(tick) : format.last_id(tick);
}

// Both ends count. A period with first > last is empty.
struct Period {
  UnixUs first;
  UnixUs last;
};

// One end of the IDs whose time, which is the start of their tick, lies in the period. If there are
// none, the first is above the last.
template <class Format>
constexpr auto bound_within(const Format& format, Period period, End end) {
  const Timeline& line = format.timeline;
  const int64_t first =
      period.first <= line.epoch ? 0 : line.nearest_tick(period.first - Micros{1}) + 1;
  const int64_t last = std::min(line.nearest_tick(period.last), line.last_tick);
  if (first > last) return end == End::first ? format.last_id(line.last_tick) : format.first_id(0);
  return end == End::first ? format.first_id(first) : format.last_id(last);
}

}  // namespace idgen
