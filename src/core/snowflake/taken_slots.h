// Keeps the databases of one server, which have the same node, from making the same Snowflake.
//
// A counter for the whole server would date every database's IDs as far ahead as the furthest
// one's. So the server instead remembers the last position taken in each millisecond. A database
// that finds its slot taken goes on from there, and one that leads the clock is in nobody's way.
//
// The milliseconds lie on a ring, which has room for those from the start of the longest tick to a
// minute ahead. That covers every lead that a sound clock can cause. An ID that is further ahead is
// remembered only while no nearer millisecond needs its entry.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/formats/layout.h"
#include "core/generators/horizon.h"
#include "core/snowflake/position.h"
#include "core/units.h"

namespace idgen {

class alignas(kCacheLine) TakenSlots {
 public:
  static constexpr Millis kRing{1 << 16};

  // See stream_key.h.
  std::atomic<uint64_t> owner{0};

  // Takes the position in the usual case. `wall` is any earlier reading of the clock.
  [[gnu::always_inline]] bool try_take(uint64_t position, UnixMs wall) {
    std::atomic<uint64_t>& entry = entry_for(position);
    uint64_t last = entry.load(std::memory_order_relaxed);
    return last < position &&
           (position_time(last) == position_time(position) ||
            position_time(last) < wall - kLongestTick) &&
           entry.compare_exchange_strong(last, position);
  }

  // Zero if the position is now the caller's. Otherwise one that its next try has to pass.
  template <class Clocks>
  uint64_t take(uint64_t position, Clocks& clocks) {
    std::atomic<uint64_t>& entry = entry_for(position);
    for (uint64_t last = entry.load();;) {
      if (position_time(last) == position_time(position)) {
        if (last >= position) return last;
      } else {
        // Read after the entry, so that no pause can make a live one seem far ahead.
        const UnixMs oldest = clocks.now().time.ms() - kLongestTick;
        // The caller has waited so long that its millisecond may have been forgotten.
        if (last > position && position_time(position) < oldest) return first_position(oldest);
        if (position_time(last) >= oldest && position_time(last) < oldest + kRing) return 0;
      }
      if (entry.compare_exchange_weak(last, position)) return 0;
    }
  }

  void take_all(UnixMs first, UnixMs last) {
    for (UnixMs time = first; time <= last; time += Millis{1}) {
      entry_for(last_position(time)) = last_position(time);
    }
  }

  std::atomic<uint64_t>& entry_for(uint64_t position) {
    return last_[(position >> kPositionBits) % kRing.count()];
  }

 private:
  alignas(kCacheLine) std::atomic<uint64_t> last_[kRing.count()] = {};
};

// The server's shared state: a ring for each of its first eight streams.
struct ServerSlots {
  TakenSlots rings[8];

  // The rings do not outlast a restart. So all that a database may have borrowed before it, under a
  // lease that was last moved at `renewed`, counts as taken.
  void skip_borrowed(UnixMs renewed, UnixMs now) {
    const UnixMs last = std::min(renewed, now) + kSoundLead;
    for (TakenSlots& ring : rings) ring.take_all(std::max(now - kLongestTick, UnixMs{}), last);
  }
};

}  // namespace idgen
