// Keeps Snowflakes from repeating after shared memory is lost: the horizon is written to disk, as a
// lease, before any ID under it is handed out, and a server that starts carries on from there.
//
// The caller holds the database's lease lock. Store::read() gives the stored lease. Store::write()
// returns once the new one is durable, or does not return. Clocks has now() and steady().
#pragma once

#include <algorithm>

#include "core/clock.h"
#include "core/horizon.h"
#include "core/result.h"
#include "core/snowflake.h"
#include "core/units.h"

namespace idgen {

inline UnixMs lease_of(const SnowflakeState& state) { return unix_ms(state.lease.load()); }

// Lets the lease move by one step at once, so that the first ID above it does not wait.
inline void restart_pacing(SnowflakeState& state, SteadyMs steady) {
  state.renewed_at = steady - kMinAdvance;
}

// Makes memory and disk agree, on the higher of the two. Disk is higher after a restart, a
// promotion or a restore, and lower in a new extension or after restoring an old dump.
template <class Store, class Clocks>
void reconcile_lease(SnowflakeState& state, Store& store, Clocks& clocks) {
  const UnixMs stored = store.read();
  if (stored < lease_of(state)) {
    store.write(lease_of(state));
  } else if (stored > lease_of(state)) {
    for (Word& word : state.words) raise_to(word.position, last_position(stored));
    // The clock once read about kMaxBorrow less than this. The rest is a margin.
    state.watch.observe(stored - 2 * kMaxBorrow);
    restart_pacing(state, clocks.steady());
    state.lease = count(stored);
  }
}

// Extends the lease over the stream's next ID, or says how long to wait before asking again.
template <class Store, class Clocks>
Result<Millis> renew_lease(const SnowflakeStream& stream, Store& store, Clocks& clocks) {
  SnowflakeState& state = stream.state();
  reconcile_lease(state, store, clocks);

  const Now now = clocks.now();
  const auto slot = stream.peek(now);
  if (!slot.ok()) return slot.error;
  const UnixMs needed = position_time(slot.value.position);
  if (needed <= lease_of(state)) return Millis{0};

  const Advance step =
      advance({lease_of(state), state.renewed_at}, needed, now.time.ms(), clocks.steady());
  if (step.wait > Millis{0}) return step.wait;
  const UnixMs until = std::min(step.horizon.until, kLastMs);
  store.write(until);
  state.renewed_at = step.horizon.moved_at;
  state.lease = count(until);
  return Millis{0};
}

// Gives up the promise for IDs dated in the future, and goes on from a second past the clock. That
// second may hold IDs borrowed under a sound clock, so on a healthy database nothing changes.
template <class Store, class Clocks>
void reset_lease(SnowflakeState& state, Store& store, Clocks& clocks) {
  reconcile_lease(state, store, clocks);
  const UnixMs until = clocks.now().time.ms() + kMaxBorrow - Millis{1};
  if (lease_of(state) <= until + 2 * kMinAdvance) return;

  state.lease = count(until);
  for (Word& word : state.words) word.position = last_position(until);
  state.watch.reset();
  restart_pacing(state, clocks.steady());
  store.write(until);
}

}  // namespace idgen
