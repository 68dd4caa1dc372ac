// Finds the time before which no row can still appear, for pollers.
#include "core/fence.h"
#include "core/ulid.h"
#include "core/writers.h"
#include "pg/clocks.h"
#include "pg/datum.h"
#include "pg/errors.h"
#include "pg/lease_store.h"
#include "pg/prepared.h"
#include "pg/shared.h"
#include "pg/xids.h"

namespace idgen::pg {
namespace {

struct Settled {
  UnixMs until;
  // Whether it holds for UUIDv7 and ULID too.
  bool in_cluster;
};

// A statement asks at many call sites, such as one for each partition. If a later one got a later
// time, the poller would pass over rows that an earlier one left out. So the answer is kept in the
// statement's snapshot, which lives just as long, whether cursors interleave or statements nest.
// The server uses this field only in its static snapshots, and clears it in each copy.
class Memo {
 public:
  explicit Memo(Snapshot snapshot) : field_(snapshot->snapXactCompletionCount) {}

  [[nodiscard]] bool is_empty() const { return field_ == 0; }
  [[nodiscard]] Settled get() const {
    return {unix_ms(static_cast<int64_t>(field_ >> 2)), (field_ & kInCluster) != 0};
  }
  void set(Settled settled) {
    field_ = static_cast<uint64>(count(settled.until)) << 2 |
             (settled.in_cluster ? kInCluster : 0) | kIsSet;
  }

 private:
  static constexpr uint64 kIsSet = 1;
  static constexpr uint64 kInCluster = 2;

  uint64& field_;
};

Snapshot statement_snapshot() {
  if (!ActiveSnapshotSet()) elog(ERROR, "idgen_settled_until() needs a snapshot");
  return GetActiveSnapshot();
}

void check_can_know(Snapshot snapshot) {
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

void check_no_old_session() {
  if (!has_old_session()) return;
  ereport(
      ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
      errmsg("cannot tell which IDs are settled while a session uses the library of idgen 0.1.0"),
      errhint("Have this database's sessions from before the upgrade connect again."));
}

// Until the first Snowflake after a start, only the disk knows how late the stored ones are.
UnixMs past_stored_snowflakes(FunctionCallInfo fcinfo, const SnowflakeState& state) {
  if (lease_of(state) != UnixMs{}) return {};
  const UnixMs start = outlook(LeaseStore{fcinfo}.look(), UnixMs{}).start;
  // A writer who came in between has raised the words, and what we read may be its new lease.
  return lease_of(state) != UnixMs{} ? UnixMs{} : start + Millis{1};
}

UnixMs set_fence(FunctionCallInfo fcinfo, bool in_cluster) {
  SnowflakeState& state = snowflake_state();
  const UnixMs stored = past_stored_snowflakes(fcinfo, state);
  Fence fence{std::max(Clocks::now().time.ms(), stored)};
  fence.look_at(state, poll_state());
  if (in_cluster) fence.look_at(*cluster_state());

  const SteadyMs steady = Clocks::steady();
  const UnixMs time = fence.place(in_cluster ? cluster_pace() : poll_state().pace, steady);
  raise_to_fence(state, time);
  if (in_cluster) raise_to_fence(*cluster_state(), time, steady);
  return time;
}

UnixMs floor_of_writers(Snapshot snapshot) {
  const WriterPool pool = writer_pool();
  const Sees sees{snapshot};
  LWLockAcquire(AddinShmemInitLock, LW_SHARED);
  const UnixMs floor = pool.floor_of_unseen(MyDatabaseId, sees);
  LWLockRelease(AddinShmemInitLock);
  return floor;
}

[[gnu::noinline]] Settled find_settled(FunctionCallInfo fcinfo, Snapshot snapshot) {
  check_can_know(snapshot);
  const bool in_cluster = settings.ordering == kClusterOrdering;
  const UnixMs fence = set_fence(fcinfo, in_cluster);
  check_no_old_session();
  return {std::min({fence, floor_of_writers(snapshot), floor_from_before_start(snapshot)}),
          in_cluster};
}

// An owner can set idgen.ordering only in a session that has loaded the library, and may not LOAD.
[[noreturn]] void ask_for_cluster_ordering(FunctionCallInfo fcinfo) {
  HeapTuple ulid_type = SearchSysCache1(TYPEOID, get_func_rettype(fcinfo->flinfo->fn_oid));
  if (!HeapTupleIsValid(ulid_type)) elog(ERROR, "cache lookup failed for type ulid");
  const Oid schema = reinterpret_cast<Form_pg_type>(GETSTRUCT(ulid_type))->typnamespace;
  ReleaseSysCache(ulid_type);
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
  Snapshot snapshot = statement_snapshot();
  Memo memo{snapshot};
  if (unlikely(memo.is_empty())) memo.set(find_settled(fcinfo, snapshot));
  const UnixMs until = memo.get().until;
  return until == kUnknownFloor ? TimestampTzGetDatum(DT_NOBEGIN) : time_datum(until);
}

// The argument is idgen_settled_until(). A UUIDv7 starts with the same 48 bits as a ULID.
IDGEN_FUNCTION(idgen_first_unsettled) {
  if (unlikely(!Memo{statement_snapshot()}.get().in_cluster)) ask_for_cluster_ordering(fcinfo);
  return id_datum(bound_at(UlidFormat{}, time_arg(fcinfo, 0), End::first));
}

}  // namespace idgen::pg
