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

// A session looks for a reset only while its clock is behind, so in good times it needs no shared
// memory.
void obey_reset(UnixMs now) {
  if (!is_stale(session.watch.highest(), now)) return;
  const ClusterState* cluster = cluster_state(IfFull::give_null);
  if (cluster == nullptr || cluster->reset_at < count(session.highest_at)) return;
  session.watch.reset();
  session.v7 = session.shifted = {};
  session.ulid = {};
  session.v6 = {};
}

void raise_highest(UnixMs time) {
  if (time <= session.watch.highest()) return;
  session.watch.observe(time);
  session.highest_at = Clocks::steady();
}

[[gnu::noinline]] void note_session_clock(UnixMs now) {
  obey_reset(now);
  raise_highest(now);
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

Millis advance_horizon(ClusterState& cluster, UnixMs needed) {
  // If this session saw a later time before the clock stepped back, it need not wait to get there.
  const UnixMs wall = session.watch.highest();
  const SteadyMs steady = Clocks::steady();
  Advance step{};
  SpinLockAcquire(&cluster.lock);
  if (needed > cluster.horizon.until) {
    // A session that ran ahead on its own may need more than can be had at once.
    const UnixMs stride = std::max(cluster.horizon.until + kMinAdvance, wall + kMaxBorrow);
    step = advance(cluster.horizon, std::min(needed, stride), wall, steady);
    cluster.horizon = step.horizon;
  }
  SpinLockRelease(&cluster.lock);
  return step.wait;
}

template <class Stream>
[[gnu::noinline]] Id128 next_in_cluster(Stream ClusterState::*shared, Stream& own) {
  ClusterState& cluster = *cluster_state();
  for (bool again = false;; again = true) {
    DrawnBits bits{{random_pool.next(), random_pool.next()}};
    const Now now = session_now();
    SpinLockAcquire(&cluster.lock);
    const auto id = next_shared(cluster.*shared, own, cluster.horizon.until, now, bits);
    SpinLockRelease(&cluster.lock);

    if (id.error.fault == Fault::past_horizon) {
      const Millis wait = advance_horizon(cluster, unix_ms(id.error.value));
      if (wait > Millis{0}) wait_for(wait);
    } else if (id.ok()) {
      // An ID far ahead came from another session's clock. This one now shares its episode.
      if (is_stale(own.time() - kMaxBorrow, session.watch.highest())) {
        raise_highest(own.time() - kMaxBorrow);
      }
      return id.value;
    } else if (again) {
      // A lead counts only if a second reading shows it too: the first may have been stale.
      fail(id.error);
    }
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
  obey_reset(Clocks::now().time.ms());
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
  cluster.reset_at = count(Clocks::steady());
  SpinLockAcquire(&cluster.lock);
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
