#include "pg/polling/old_catalog.h"

#include "pg/generators/clocks.h"
#include "pg/polling/settled.h"
#include "pg/polling/xact_tracking.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/lease_table.h"

namespace idgen::pg {
namespace {

UnixMs snowflakes_until(Snapshot snapshot) {
  return settled_until(snapshot, {Question::About::every_layout}, Family::snowflakes, [] {
    SnowflakeState& state = snowflake_state();
    const UnixMs earliest = earliest_for_snowflakes();
    const UnixMs latest = state.latest_time();
    const UnixMs free_until = std::max(earliest, position_time(state.latest_position() + 1));
    OldPollState& polls = old_poll_state();
    const UnixMs past_all = std::max(latest + Millis{1}, polls.tick_end.load());
    const UnixMs time = polls.rate_limit.place(free_until, past_all, Clocks::steady());
    state.raise_counters(time - Millis{1});
    return time;
  });
}

UnixMs cluster_until(Snapshot snapshot) {
  return settled_until(snapshot, {Question::About::uuids}, Family::snowflakes, [] {
    const UnixMs latest = shared_streams(*cluster_state()).time();
    const UnixMs free_until = std::max(Clocks::now().time.ms(), latest);
    const SteadyMs steady = Clocks::steady();
    const UnixMs time = old_cluster_rate_limit().place(free_until, latest + Millis{1}, steady);
    raise_cluster(*cluster_state(), time, steady);
    return time;
  });
}

}  // namespace

void hold_old_pollers(UnixMs floor) {
  static std::optional<bool> is_updated;
  if (unlikely(!is_updated)) is_updated = OidIsValid(find_lease_table());
  if (likely(*is_updated) || !can_track()) return;
  XactTracker& tracker = tracker_of(Family::snowflakes);
  if (tracker.writer == nullptr) claim_writer_slot(Family::snowflakes);
  tracker.hold(floor);
}

void tell_old_pollers(UnixMs tick_end) { raise_to(old_poll_state().tick_end, tick_end); }

// The catalog of 0.2.0 names these three.
IDGEN_FUNCTION(idgen_settled_until) {
  Snapshot snapshot = polling_snapshot();
  const UnixMs until = snowflakes_until(snapshot);
  if (settings.ordering != kClusterOrdering) return until_datum(until);
  return until_datum(std::min(until, cluster_until(snapshot)));
}

IDGEN_FUNCTION(idgen_snowflakes_settled_until) {
  return until_datum(snowflakes_until(polling_snapshot()));
}

IDGEN_FUNCTION(idgen_first_unsettled) {
  Snapshot snapshot = polling_snapshot();
  if (settings.ordering != kClusterOrdering) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("idgen_settled() needs idgen.ordering = cluster for a UUID or a ULID"),
            errhint("After ALTER EXTENSION idgen UPDATE, it needs no setting."));
  }
  return first_id_datum(cluster_until(snapshot));
}

}  // namespace idgen::pg
