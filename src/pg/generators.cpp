#include "pg/generators.h"

#include "core/horizon.h"
#include "core/streams.h"
#include "pg/clocks.h"
#include "pg/datum.h"
#include "pg/errors.h"
#include "pg/random.h"
#include "pg/shared.h"

namespace idgen::pg {
namespace {

struct Session {
  ClockWatch watch;
  V7Stream v7;
  UlidStream ulid;
  V7Stream shifted;
  V6Stream v6;
  // When the wall clock last reached a new high, by the monotonic clock.
  SteadyMs highest_at;
};

Session session{};  // NOLINT(cert-err58-cpp): every member has a constant initializer

// Whether IDs dated `time` came from a clock that was ahead, rather than from borrowing.
bool is_stale(UnixMs time, UnixMs now) { return time > now + kMaxBorrow; }

// Forgets IDs that were already ahead of the clock at the last reset. It is safe under a spinlock.
void obey_reset(const ClusterState& cluster) {
  if (cluster.reset_steady == 0 || cluster.reset_steady < count(session.highest_at) ||
      !is_stale(session.watch.highest(), unix_ms(cluster.reset_wall))) {
    return;
  }
  session.watch.reset();
  session.v7 = session.shifted = {};
  session.ulid = {};
  session.v6 = {};
}

// A session looks only while its clock is behind, so in good times it needs no shared memory.
void look_for_reset(UnixMs now) {
  if (!is_stale(session.watch.highest(), now)) return;
  if (const ClusterState* cluster = cluster_state(IfFull::give_null)) obey_reset(*cluster);
}

[[gnu::noinline]] void note_session_clock(UnixMs now) {
  look_for_reset(now);
  if (now > session.watch.highest()) session.highest_at = Clocks::steady();
  note_clock(session.watch, session.watch.highest(), now);
}

[[gnu::always_inline]] inline Now session_now() {
  const Now now = Clocks::now();
  if (unlikely(now.time.ms() != session.watch.highest())) note_session_clock(now.time.ms());
  return now;
}

template <class Stream>
[[gnu::always_inline]] inline Id128 next_in_session(Stream& stream) {
  const Now now = session_now();
  return unwrap(stream.next(now, random_pool));
}

// Bits drawn in advance, since nothing may fail or take long under a spinlock.
struct DrawnBits {
  uint64_t words[2];
  int used = 0;

  uint64_t next() { return words[used++]; }
};

// These two run under the cluster's spinlock, so that a reset comes wholly before or after them.

// Says how long to wait before asking again.
Millis advance_horizon(ClusterState& cluster, UnixMs needed, UnixMs now, SteadyMs steady) {
  // If this session saw a later time before the clock stepped back, it need not wait to get there.
  const UnixMs wall = std::max(session.watch.highest(), now);
  // A session that ran ahead on its own may need more than can be had at once.
  const UnixMs stride = std::max(cluster.horizon.until + kMinAdvance, wall + kMaxBorrow);
  const Advance step = advance(cluster.horizon, std::min(needed, stride), wall, steady);
  cluster.horizon = step.horizon;
  return step.wait;
}

// An ID far ahead came from another session's clock. This one shares its episode, and its reset.
void join_episode(const ClusterState& cluster, UnixMs id_time) {
  if (!is_stale(id_time - kMaxBorrow, session.watch.highest())) return;
  session.watch.observe(id_time - kMaxBorrow);
  session.highest_at = std::max(session.highest_at, SteadyMs{Millis{cluster.reset_steady + 1}});
}

template <class Stream>
[[gnu::noinline]] Id128 next_in_cluster(Stream ClusterState::*shared, Stream& own) {
  ClusterState& cluster = *cluster_state();
  for (bool again = false;; again = true) {
    DrawnBits bits{{random_pool.next(), random_pool.next()}};
    const Now now = session_now();
    // Most calls need no second clock.
    const SteadyMs steady = again ? Clocks::steady() : SteadyMs{};
    Millis wait{0};

    SpinLockAcquire(&cluster.lock);
    obey_reset(cluster);
    const auto id = next_shared(cluster.*shared, own, cluster.horizon.until, now, bits);
    if (id.ok()) {
      join_episode(cluster, own.time());
    } else if (again && id.error.fault == Fault::past_horizon) {
      wait = advance_horizon(cluster, unix_ms(id.error.value), now.time.ms(), steady);
    }
    SpinLockRelease(&cluster.lock);

    // A lead counts only if a second reading shows it too: the first may have been stale.
    if (id.ok() || (again && id.error.fault != Fault::past_horizon)) return unwrap(id);
    if (wait > Millis{0}) wait_for(wait);
  }
}

template <class Stream>
[[gnu::always_inline]] inline Id128 next_ordered(Stream ClusterState::*shared, Stream& own) {
  if (unlikely(settings.ordering == kClusterOrdering)) return next_in_cluster(shared, own);
  return next_in_session(own);
}

}  // namespace

Id128 next_uuidv7() { return next_ordered(&ClusterState::v7, session.v7); }

UnixMs latest_stream_time() {
  look_for_reset(Clocks::now().time.ms());
  const UnixMs own = std::max(session.v7.time(), session.ulid.time());
  if (settings.ordering != kClusterOrdering) return own;
  ClusterState& cluster = *cluster_state();
  SpinLockAcquire(&cluster.lock);
  const UnixMs latest = std::max({own, cluster.v7.time(), cluster.ulid.time()});
  SpinLockRelease(&cluster.lock);
  return latest;
}

void reset_streams() {
  ClusterState& cluster = *cluster_state();
  const UnixMs now = Clocks::now().time.ms();
  const SteadyMs steady = Clocks::steady();
  SpinLockAcquire(&cluster.lock);
  cluster.reset_wall = count(now);
  cluster.reset_steady = count(steady);
  if (is_stale(cluster.horizon.until - kMaxBorrow, now)) {
    cluster.v7 = {};
    cluster.ulid = {};
    cluster.horizon = {};
  }
  SpinLockRelease(&cluster.lock);
}

IDGEN_FUNCTION(idgen_uuidv7) { return id_datum(next_ordered(&ClusterState::v7, session.v7)); }

IDGEN_FUNCTION(idgen_ulid) { return id_datum(next_ordered(&ClusterState::ulid, session.ulid)); }

IDGEN_FUNCTION(idgen_uuidv7_shifted) {
  const Id128 id = next_in_session(session.shifted);
  const Datum shifted = DirectFunctionCall2(timestamptz_pl_interval,
                                            time_datum(session.shifted.time()), PG_GETARG_DATUM(0));
  return id_datum(unwrap(v7_moved(id, from_timestamp(DatumGetTimestampTz(shifted)))));
}

IDGEN_FUNCTION(idgen_uuidv6) { return id_datum(next_in_session(session.v6)); }

IDGEN_FUNCTION(idgen_uuidv1) { return id_datum(unwrap(v6_to_v1(next_in_session(session.v6)))); }

}  // namespace idgen::pg
