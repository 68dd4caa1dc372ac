// Keeps Snowflakes from repeating after shared memory is lost: the horizon is written to disk, as a
// lease, before any ID under it is handed out, and a server that starts carries on from there.
//
// The caller holds the database's lease lock. A Store keeps the lease twice: read() gives the one
// that dumps carry and restores overwrite, and read_own() the one that nothing else writes. write()
// sets both, and returns once they are durable or not at all. Clocks has now() and steady().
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

inline void raise_words(SnowflakeState& state, UnixMs time) {
  for (Word& word : state.words) raise_to(word.position, last_position(time));
}

// Whether reconcile_lease() has nothing to do. It needs no lock.
template <class Store>
bool lease_is_current(const SnowflakeState& state, const Store& store) {
  return lease_of(state) > UnixMs{} && store.read() == lease_of(state);
}

// Makes memory and disk agree, on the higher of the two. A lease that memory does not know, from a
// restart, a promotion or a restore, may cover IDs of any stream, so they all go on from there.
template <class Store, class Clocks>
void reconcile_lease(SnowflakeState& state, Store& store, Clocks& clocks) {
  if (lease_is_current(state, store)) return;
  const UnixMs dumped = store.read();
  const UnixMs own = store.read_own();
  const UnixMs stored = own > lease_of(state) ? std::max(dumped, own) : dumped;
  const UnixMs until = std::max(stored, lease_of(state));
  raise_words(state, stored);
  if (dumped < until) store.write(until);
  if (until > lease_of(state)) {
    // The clock once read about kMaxBorrow less than this. The rest is a margin.
    state.watch.observe(until - 2 * kMaxBorrow);
    restart_pacing(state, clocks.steady());
    state.lease = count(until);
  }
}

// Extends the lease over the stream's next ID, or says how long to wait before asking again. The
// caller takes that ID with the same `asked_at`: on a slow disk, the lease may not outlast its
// flush.
template <class Store, class Clocks>
Result<Millis> renew_lease(const SnowflakeStream& stream, WallTime asked_at, Store& store,
                           Clocks& clocks) {
  SnowflakeState& state = stream.state();
  reconcile_lease(state, store, clocks);

  const auto slot = stream.peek({asked_at});
  if (!slot.ok()) return slot.error;
  const UnixMs needed = position_time(slot.value.position);
  if (needed <= lease_of(state)) return Millis{0};

  const UnixMs wall = clocks.now().time.ms();
  const Advance step = advance({lease_of(state), state.renewed_at}, needed, wall, clocks.steady());
  if (step.wait > Millis{0}) return step.wait;
  const UnixMs until = std::min(step.horizon.until, kLastMs);
  store.write(until);
  // Should the clock step back, an idle stream must not find the whole step free to borrow.
  raise_words(state, std::max(until - kMaxBorrow - kMinAdvance, UnixMs{}));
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
