// What the generators need to know about a wall clock that cannot be trusted.
#pragma once

#include <atomic>

#include "core/result.h"
#include "core/units.h"

namespace idgen {

// A reading of the clock, and how far the next ID's time may lead it.
struct Now {
  WallTime time;
  Millis max_lead = Millis::max();

  [[nodiscard]] constexpr Error check_lead(UnixMs id_time) const {
    const Millis lead = id_time - time.ms();
    if (lead <= max_lead) return {};
    return {Fault::clock_lead, {}, lead.count(), 0, max_lead.count()};
  }
};

template <class T>
void raise_to(std::atomic<T>& value, T floor) {
  T seen = value.load();
  while (seen < floor && !value.compare_exchange_weak(seen, floor)) {
  }
}

// Notices when the clock steps back. An episode lasts until the clock passes its old high. It
// decides only when to warn, never what an ID is. Several processes may share one.
class ClockWatch {
 public:
  [[nodiscard]] UnixMs highest() const { return unix_ms(highest_.load(std::memory_order_relaxed)); }

  void observe(UnixMs now) { raise_to(highest_, count(now)); }

  // Records a reading. One caller in each episode learns how far the clock is behind, and the
  // others get zero. `highest` was read before the clock was: the other way round, another
  // process's later reading would look like a step back.
  Millis note(UnixMs highest, UnixMs now) {
    if (now > highest) observe(now);
    const bool starts_episode = now < highest && reported_.load() != count(highest) &&
                                reported_.exchange(count(highest)) != count(highest);
    return starts_episode ? highest - now : Millis{0};
  }

  void reset() { highest_ = 0; }

 private:
  std::atomic<int64_t> highest_{0};
  std::atomic<int64_t> reported_{0};
};

}  // namespace idgen
