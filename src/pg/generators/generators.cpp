#include "pg/generators/generators.h"

#include "core/generators/cluster.h"
#include "core/generators/session.h"
#include "pg/generators/clocks.h"
#include "pg/generators/random.h"
#include "pg/polling/old_catalog.h"
#include "pg/polling/uuid_state.h"
#include "pg/polling/xact_tracking.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {
namespace {

Session session{};
// Not null while the session has a WriterSlot for UUIDs.
UuidWatermark* watermark = nullptr;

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
[[gnu::noinline, gnu::flatten]] Id128 next_in_cluster(Stream OrderedStreams::*kind, Now now) {
  ClusterState& cluster = *cluster_state();
  hold_old_pollers((session.ordered.*kind).time());
  for (std::optional<SteadyMs> steady;; steady = Clocks::steady()) {
    const Attempt attempt = try_in_cluster(cluster, session, kind, now, steady, random_pool);
    if (attempt.id) return unwrap(*attempt.id);
    if (attempt.wait > Millis{0}) wait_for(attempt.wait);
    now = session_now();
  }
}

template <class Stream>
[[gnu::always_inline]] inline Id128 next_at(Stream OrderedStreams::*kind, Now now) {
  if (unlikely(settings.ordering == kClusterOrdering)) return next_in_cluster(kind, now);
  return unwrap((session.ordered.*kind).next(now, random_pool));
}

// False where no poll could see the rows. With no shared memory to be had, every poll fails.
[[gnu::noinline]] bool start_tracking() {
  if (!can_track()) return false;
  watermark = uuid_watermark(IfFull::give_null);
  if (watermark != nullptr) claim_writer_slot(Family::uuids);
  return watermark != nullptr;
}

// Publishes the transaction's floor.
template <class Stream>
[[gnu::noinline]] Id128 first_of_transaction(Stream OrderedStreams::*kind) {
  XactTracker& tracker = tracker_of(Family::uuids);
  const bool tracked = likely(tracker.writer != nullptr) || start_tracking();
  const Now now = session_now();
  if (!tracked) return next_at(kind, now);
  Clocks clocks;
  const Id128 id = tracker.make_uuid(session, kind, now.time.ms(), *watermark, clocks,
                                     [&] { return next_at(kind, now); });
  // A watermark that is far ahead counts as a step back of the clock. Only a new reading can tell,
  // since cluster ordering may have taken a later one than `now`.
  if (unlikely(session.watch.highest() > now.time.ms())) session_now();
  return id;
}

template <class Stream>
[[gnu::always_inline]] inline Id128 next_ordered(Stream OrderedStreams::*kind) {
  if (unlikely(!tracker_of(Family::uuids).covers(source_of(kind))))
    return first_of_transaction(kind);
  return next_at(kind, session_now());
}

}  // namespace

Id128 next_uuidv7() { return next_ordered(&OrderedStreams::v7); }

[[gnu::flatten]] void note_uuids_stored() { watermark->note_stored(session); }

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
