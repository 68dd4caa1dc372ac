// Makes UUIDv7s and ULIDs that increase across all sessions of a server, and resets them.
//
// A Lock has acquire() and release(). It may spin, so nothing under it fails or takes long.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/generators/horizon.h"
#include "core/generators/session.h"
#include "core/generators/streams.h"
#include "core/units.h"

namespace idgen {

// The server's shared state. Its layout is frozen: see pg/server/first_segment.h.
template <class Lock>
struct Cluster {
  // Guards every write, so that a reset comes wholly before or after an ID.
  Lock lock;
  OrderedStreams streams;
  Horizon horizon;
  // Readable without the lock.
  LastReset reset;
};

// An ID or an error. If it has neither, wait and ask again with new readings of both clocks.
struct Attempt {
  std::optional<Result<Id128>> id;
  Millis wait{0};
};

namespace cluster {

// Bits drawn before the lock is taken. No ID needs more.
struct DrawnBits {
  uint64_t words[2];
  int used = 0;

  uint64_t next() { return words[used++]; }
};

// Says how long to wait before asking again.
inline Millis advance_horizon(Horizon& horizon, const Session& session, UnixMs needed, UnixMs now,
                              SteadyMs steady) {
  // If this session saw a later time before the clock stepped back, it need not wait to get there.
  const UnixMs wall = std::max(session.watch.highest(), now);
  // A session that ran ahead on its own may need more than can be had at once.
  const UnixMs stride = std::max(horizon.until + kMinAdvance, wall + kMaxBorrow);
  const Advance step = advance(horizon, std::min(needed, stride), wall, steady);
  horizon = step.horizon;
  return step.wait;
}

// An ID leads the clock that dated it by kMaxBorrow at most. If even that clock was far ahead of
// this session's, the session counts it as its own high, so that the next reset applies to it too.
inline void join_episode(Session& session, const LastReset& reset, UnixMs id_time) {
  const UnixMs clock = id_time - kMaxBorrow;
  if (!is_stale(clock, session.watch.highest())) return;
  session.watch.observe(clock);
  session.highest_at = std::max(session.highest_at, SteadyMs{Millis{reset.steady + 1}});
}

}  // namespace cluster

// The session has noted `now`. Most IDs need no monotonic clock, so a first attempt leaves `steady`
// empty. It never fails: a lead counts only if a second reading shows it too, as the first may have
// been stale.
template <class Lock, class Stream, class Random>
Attempt try_in_cluster(Cluster<Lock>& shared, Session& session, Stream OrderedStreams::*kind,
                       Now now, std::optional<SteadyMs> steady, Random& random) {
  cluster::DrawnBits bits{{random.next(), random.next()}};
  Stream& own = session.ordered.*kind;
  Millis wait{0};

  shared.lock.acquire();
  obey_reset(session, shared.reset);
  const auto id = next_shared(shared.streams.*kind, own, shared.horizon.until, now, bits);
  const bool held = id.error.fault == Fault::past_horizon;
  if (id.ok()) cluster::join_episode(session, shared.reset, own.time());
  if (held && steady) {
    wait = cluster::advance_horizon(shared.horizon, session, unix_ms(id.error.value), now.time.ms(),
                                    *steady);
  }
  shared.lock.release();

  if (id.ok()) session.in_cluster = std::max(session.in_cluster, own.time());
  if (id.ok() || (steady && !held)) return {id};
  return {std::nullopt, wait};
}

template <class Lock>
OrderedStreams shared_streams(Cluster<Lock>& shared) {
  shared.lock.acquire();
  const OrderedStreams streams = shared.streams;
  shared.lock.release();
  return streams;
}

// Every later ID of the shared streams is dated `time` or later.
template <class Lock>
void raise_cluster(Cluster<Lock>& shared, UnixMs time, SteadyMs steady) {
  const OrderedStreams least{V7Stream::ending_before(time), UlidStream::ending_before(time)};
  shared.lock.acquire();
  shared.streams = {std::max(shared.streams.v7, least.v7),
                    std::max(shared.streams.ulid, least.ulid)};
  // No writer must wait for the horizon to cover this distance. It counts against the time that the
  // horizon has saved up, as any other move does.
  if (Horizon& horizon = shared.horizon; time > horizon.until) {
    horizon = {time, std::min(steady, horizon.moved_at + (time - horizon.until))};
  }
  shared.lock.release();
}

// Forgets IDs that were dated under a clock that was ahead: the shared streams at once, and each
// session's own when it next looks.
template <class Lock>
void reset_cluster(Cluster<Lock>& shared, UnixMs now, SteadyMs steady) {
  shared.lock.acquire();
  shared.reset.wall = count(now);
  shared.reset.steady = count(steady);
  // The horizon is kMaxBorrow past the clock that last moved it.
  if (is_stale(shared.horizon.until - kMaxBorrow, now)) {
    shared.streams = {};
    shared.horizon = {};
  }
  shared.lock.release();
}

}  // namespace idgen
