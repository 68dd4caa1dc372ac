// idgen_settled and idgen_settled_until. core/polling/writers.h has the algorithm.
#include "core/formats/ulid.h"
#include "core/polling/watermark.h"
#include "core/polling/writers.h"
#include "pg/generators/clocks.h"
#include "pg/polling/prepared_xacts.h"
#include "pg/polling/snapshot_cache.h"
#include "pg/polling/xids.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/server/extension.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/lease_store.h"

namespace idgen::pg {
namespace {

Snapshot statement_snapshot() {
  if (!ActiveSnapshotSet()) elog(ERROR, "idgen_settled_until() needs a snapshot");
  return GetActiveSnapshot();
}

void check_can_poll(Snapshot snapshot) {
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
}

// Until the first Snowflake after a start, only the disk knows how late the stored ones are.
UnixMs past_stored_snowflakes(const SnowflakeState& state) {
  if (lease_of(state) != UnixMs{}) return {};
  const UnixMs start = start_point(LeaseStore{}.peek(), UnixMs{});
  // A writer who came in between has raised the counters, and what we read may be its new lease.
  return lease_of(state) != UnixMs{} ? UnixMs{} : start + Millis{1};
}

UnixMs raise_snowflake_watermark() {
  SnowflakeState& state = snowflake_state();
  const UnixMs stored = past_stored_snowflakes(state);
  const UnixMs now = Clocks::now().time.ms();
  // If this clock is wrongly ahead, a writer will be told why IDs lead it.
  state.watch.observe(now);
  const Watermark watermark{std::max(now, stored), state, poll_state()};
  const UnixMs time = watermark.place(poll_state().rate_limit, Clocks::steady());
  raise_to_watermark(state, time);
  return time;
}

UnixMs raise_cluster_watermark() {
  const Watermark watermark{Clocks::now().time.ms(), *cluster_state()};
  const SteadyMs steady = Clocks::steady();
  const UnixMs time = watermark.place(cluster_rate_limit(), steady);
  raise_to_watermark(*cluster_state(), time, steady);
  return time;
}

[[gnu::noinline]] UnixMs find_settled(Snapshot snapshot, Family family) {
  check_can_poll(snapshot);
  const UnixMs watermark =
      family == Family::cluster ? raise_cluster_watermark() : raise_snowflake_watermark();
  const UnixMs writers = writer_pool().floor_of_unseen(MyDatabaseId, XidVisible{snapshot});
  return std::min({watermark, writers, floor_of_recovered_xacts(snapshot)});
}

UnixMs settled_until(Family family) {
  Snapshot snapshot = statement_snapshot();
  SnapshotCache cache{snapshot, family};
  if (unlikely(cache.is_empty())) cache.set(find_settled(snapshot, family));
  return cache.get();
}

Datum until_datum(UnixMs until) {
  return until == kUnknownFloor ? TimestampTzGetDatum(DT_NOBEGIN) : time_datum(until);
}

// An owner can set idgen.ordering only in a session that has loaded the library, and may not LOAD.
[[noreturn]] void ask_for_cluster_ordering() {
  const Oid schema = extension_schema();
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("idgen_settled() needs idgen.ordering = cluster for a UUID or a ULID"),
          errdetail("The sessions that write the rows need it too. They get it when they connect "
                    "again."),
          errhint("As the database's owner, run: SELECT %s(); ALTER DATABASE %s SET idgen.ordering "
                  "= cluster;",
                  quote_qualified_identifier(get_namespace_name(schema), "idgen_ulid"),
                  quote_identifier(get_database_name(MyDatabaseId))));
}

}  // namespace

IDGEN_FUNCTION(idgen_settled_until) {
  const UnixMs until = settled_until(Family::snowflakes);
  if (settings.ordering != kClusterOrdering) return until_datum(until);
  return until_datum(std::min(until, settled_until(Family::cluster)));
}

IDGEN_FUNCTION(idgen_snowflakes_settled_until) {
  return until_datum(settled_until(Family::snowflakes));
}

// A UUIDv7 starts with the same 48 bits as a ULID.
IDGEN_FUNCTION(idgen_first_unsettled) {
  if (unlikely(settings.ordering != kClusterOrdering)) {
    // On a standby, the setting would not help.
    check_can_poll(statement_snapshot());
    ask_for_cluster_ordering();
  }
  return id_datum(UlidFormat::first_id(count(settled_until(Family::cluster))));
}

}  // namespace idgen::pg
