#include "pg/generators/generators.h"

#include "core/generators/cluster.h"
#include "core/generators/session.h"
#include "pg/generators/clocks.h"
#include "pg/generators/random.h"
#include "pg/polling/xact_tracking.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {
namespace {

Session session{};

const LastReset* find_reset() {
  const ClusterState* cluster = cluster_state(IfFull::give_null);
  return cluster != nullptr ? &cluster->reset : nullptr;
}

[[gnu::noinline]] void note_session_clock(UnixMs now) {
  Clocks clocks;
  warn_if_behind(note_reading(session, now, clocks, find_reset));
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

template <class Stream>
[[gnu::noinline, gnu::flatten]] Id128 next_in_cluster(Stream OrderedStreams::*kind) {
  ClusterState& cluster = *cluster_state();
  for (bool again = false;; again = true) {
    const Now now = session_now();
    const auto steady = again ? std::optional{Clocks::steady()} : std::nullopt;
    const Attempt attempt = try_in_cluster(cluster, session, kind, now, steady, random_pool);
    if (attempt.id) return unwrap(*attempt.id);
    if (attempt.wait > Millis{0}) wait_for(attempt.wait);
  }
}

template <class Stream>
[[gnu::noinline]] Id128 next_tracked(Stream OrderedStreams::*kind) {
  if (likely(tracker.covers(source_of(kind))) || !can_track()) return next_in_cluster(kind);
  claim_writer_slot();
  return tracker.make_in_cluster(*cluster_state(), kind, [&] { return next_in_cluster(kind); });
}

template <class Stream>
[[gnu::always_inline]] inline Id128 next_ordered(Stream OrderedStreams::*kind) {
  if (unlikely(settings.ordering == kClusterOrdering)) return next_tracked(kind);
  return next_in_session(session.ordered.*kind);
}

}  // namespace

Id128 next_uuidv7() { return next_ordered(&OrderedStreams::v7); }

UnixMs latest_stream_time() {
  look_for_reset(session, Clocks::now().time.ms(), find_reset);
  const UnixMs own = session.ordered.time();
  return settings.ordering == kClusterOrdering
             ? std::max(own, shared_streams(*cluster_state()).time())
             : own;
}

IDGEN_FUNCTION(idgen_uuidv7) { return id_datum(next_ordered(&OrderedStreams::v7)); }

IDGEN_FUNCTION(idgen_ulid) { return id_datum(next_ordered(&OrderedStreams::ulid)); }

IDGEN_FUNCTION(idgen_uuidv7_shifted) {
  const Id128 id = next_in_session(session.shifted);
  const Datum shifted = DirectFunctionCall2(timestamptz_pl_interval,
                                            time_datum(session.shifted.time()), PG_GETARG_DATUM(0));
  return id_datum(unwrap(v7_moved(id, from_timestamp(DatumGetTimestampTz(shifted)))));
}

IDGEN_FUNCTION(idgen_uuidv6) { return id_datum(next_in_session(session.v6)); }

IDGEN_FUNCTION(idgen_uuidv1) { return id_datum(unwrap(v6_to_v1(next_in_session(session.v6)))); }

}  // namespace idgen::pg
