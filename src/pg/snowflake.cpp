// Makes Snowflakes.
#include "core/snowflake.h"

#include "core/lease.h"
#include "pg/call_site.h"
#include "pg/clocks.h"
#include "pg/errors.h"
#include "pg/lease_store.h"
#include "pg/shared.h"

namespace idgen::pg {
namespace {

// Snowflakes are positive, so zero means none yet.
int64_t last_snowflake = 0;

struct Site {
  // The transaction in which `stream` was opened.
  LocalTransactionId transaction = InvalidLocalTransactionId;
  SnowflakeStream stream;
  LayoutCache layout;
};

[[noreturn, gnu::cold]] void refuse_to_write() {
  const char* const other_kinds = "idgen_uuidv7() and idgen_ulid() work here.";
  if (RecoveryInProgress()) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot execute idgen_snowflake() during recovery"),
            errhint("Make Snowflakes on the primary. %s", other_kinds));
  }
  if (XactReadOnly) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot execute idgen_snowflake() in a read-only transaction"),
            errhint("Use a read-write transaction. %s", other_kinds));
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
          errmsg("cannot execute idgen_snowflake() during a parallel operation"),
          errhint("Label the function that calls it PARALLEL UNSAFE. %s", other_kinds));
}

// A restore's setval() sends no signal, so each statement looks at the stored lease once.
void check_stored_lease(FunctionCallInfo fcinfo, SnowflakeState& state) {
  const LeaseStore store{fcinfo};
  if (store.read() == lease_of(state)) return;
  Clocks clocks;
  store.locked([&] { reconcile_lease(state, store, clocks); });
}

[[gnu::noinline]] void open_stream(FunctionCallInfo fcinfo, Site& site, NodeId node) {
  const bool checked = site.transaction == local_transaction();
  // Should a step fail, and the caller catch the error, the next call starts over.
  site.transaction = InvalidLocalTransactionId;
  SnowflakeState& state = snowflake_state();
  site.stream = unwrap(SnowflakeStream::open(state, site.layout.layout(), node));
  if (!checked) check_stored_lease(fcinfo, state);
  site.transaction = local_transaction();
}

// Starts from a new reading of the clock: after a pause, the first one may have been so stale that
// other sessions' IDs seemed to lead it.
[[gnu::noinline]] int64_t next_slowly(FunctionCallInfo fcinfo, const SnowflakeStream& stream) {
  Clocks clocks;
  for (;;) {
    const auto id = stream.next(watched_now(stream.state().watch));
    if (id.error.fault != Fault::past_horizon) return unwrap(id);

    const LeaseStore store{fcinfo};
    Millis wait{0};
    store.locked([&] { wait = unwrap(renew_lease(stream, store, clocks)); });
    if (wait > Millis{0}) wait_for(wait);
    CHECK_FOR_INTERRUPTS();
  }
}

}  // namespace

IDGEN_FUNCTION(idgen_snowflake) {
  // Most calls write nothing, but an error once a second would be worse than an error always.
  if (unlikely(XactReadOnly || IsInParallelMode())) refuse_to_write();

  const auto node = static_cast<NodeId>(PG_GETARG_INT32(0));
  auto& site = call_site<Site>(fcinfo);
  if (unlikely(site.layout.update(fcinfo, 1) || site.stream.node() != node ||
               site.transaction != local_transaction())) {
    open_stream(fcinfo, site, node);
  }
  const auto id = site.stream.next(watched_now(site.stream.state().watch));
  last_snowflake = likely(id.ok()) ? id.value : next_slowly(fcinfo, site.stream);
  PG_RETURN_INT64(last_snowflake);
}

IDGEN_FUNCTION(idgen_last_snowflake) {
  if (last_snowflake == 0) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("idgen_snowflake() has not yet been called in this session"));
  }
  PG_RETURN_INT64(last_snowflake);
}

}  // namespace idgen::pg
