// idgen_settled and idgen_settled_until.
#include "pg/polling/settled.h"

#include "core/formats/ulid.h"
#include "pg/generators/clocks.h"
#include "pg/polling/polled_tables.h"
#include "pg/polling/prepared_xacts.h"
#include "pg/polling/uuid_state.h"
#include "pg/polling/watermark_store.h"
#include "pg/polling/xact_tracking.h"
#include "pg/polling/xids.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/lease_store.h"

namespace idgen::pg {
namespace {

// Until the first Snowflake after a start, only the disk knows how late the stored ones are.
UnixMs past_stored_snowflakes(const SnowflakeState& state) {
  if (lease_of(state) != UnixMs{}) return {};
  const UnixMs start = start_point(LeaseStore{}.peek(), UnixMs{});
  // A writer who came in between has raised the counters, and what we read may be its new lease.
  return lease_of(state) != UnixMs{} ? UnixMs{} : start + Millis{1};
}

UnixMs uuids_settled_until(Snapshot snapshot) {
  return settled_until(snapshot, {Question::About::uuids}, Family::uuids, [] {
    StoredWatermark& watermark = *uuid_watermark();
    const UnixMs now = Clocks::now().time.ms();
    const UnixMs time = watermark.poll(now, Clocks::steady());
    store_watermark(time);
    return time;
  });
}

}  // namespace

Snapshot polling_snapshot() {
  if (!ActiveSnapshotSet()) elog(ERROR, "idgen_settled_until() needs a snapshot");
  Snapshot snapshot = GetActiveSnapshot();
  if (RecoveryInProgress() || snapshot->takenDuringRecovery) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot tell which IDs are settled during recovery"),
            errhint("Poll the primary."));
  }
  if (IsParallelWorker()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
            errmsg("cannot tell which IDs are settled in a parallel worker"),
            errhint("Label the function that asks PARALLEL RESTRICTED."));
  }
  return snapshot;
}

UnixMs earliest_for_snowflakes() {
  SnowflakeState& state = snowflake_state();
  const UnixMs stored = past_stored_snowflakes(state);
  const UnixMs now = Clocks::now().time.ms();
  // If this clock is wrongly ahead, a writer will be told why IDs lead it.
  state.watch.observe(now);
  return std::max(now, stored);
}

UnixMs floor_of_writers(Family family, Snapshot snapshot) {
  const WriterSlots writers = writers_of(family);
  return std::min(writers.pool.floor_of_unseen(MyDatabaseId, XidVisible{snapshot}),
                  floor_of_recovered_xacts(family, writers.first_xid, snapshot));
}

Datum until_datum(UnixMs until) {
  return until == kUnknownFloor ? TimestampTzGetDatum(DT_NOBEGIN) : time_datum(until);
}

Datum first_id_datum(UnixMs until) { return id_datum(UlidFormat::first_id(count(until))); }

IDGEN_FUNCTION(idgen_layout_settled_until) {
  const Layout& layout = layout_arg(fcinfo, 0);
  Snapshot snapshot = polling_snapshot();
  const Question question{Question::About::layout, watermark_key(layout)};
  const UnixMs until = settled_until(snapshot, question, Family::snowflakes, [&] {
    const UnixMs earliest = earliest_for_snowflakes();
    return layout_watermarks().poll(layout, snowflake_state(), earliest, Clocks::steady());
  });
  return until_datum(std::min(until, floor_of_tables(fcinfo, 1, snapshot)));
}

IDGEN_FUNCTION(idgen_all_settled_until) {
  Snapshot snapshot = polling_snapshot();
  const UnixMs snowflakes = settled_until(
      snapshot, {Question::About::every_layout}, Family::snowflakes,
      [] { return layout_watermarks().poll_all(snowflake_state(), earliest_for_snowflakes()); });
  return until_datum(
      std::min({snowflakes, uuids_settled_until(snapshot), floor_of_tables(fcinfo, 0, snapshot)}));
}

IDGEN_FUNCTION(idgen_first_unsettled_uuid) {
  Snapshot snapshot = polling_snapshot();
  return first_id_datum(
      std::min(uuids_settled_until(snapshot), floor_of_tables(fcinfo, 0, snapshot)));
}

}  // namespace idgen::pg
