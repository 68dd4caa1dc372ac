// How a lease comes and goes: by an install, an update, a dump, a restore, or an owner's call.
#include "core/formats/layout.h"
#include "core/formats/timeline.h"
#include "pg/polling/uuid_state.h"
#include "pg/polling/watermark_store.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/snowflake/lease_store.h"
#include "pg/snowflake/lease_table.h"

namespace idgen::pg {
namespace {

void check_may_raise(const char* action, bool has_right) {
  PreventCommandIfReadOnly(action);
  PreventCommandIfParallelMode(action);
  if (!has_right) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to raise the Snowflake lease"),
            errhint("Do this as the database's owner."));
  }
}

UnixMs lease_arg(FunctionCallInfo fcinfo, int n) {
  return unix_ms(unwrap(kUnixTimeline.tick_at(time_arg(fcinfo, n))));
}

void raise_lease(UnixMs until) {
  with_lease([&](auto lease) { lease.raise(until, standby_rule()); });
  warn_if_ahead(until);
}

}  // namespace

// For the install and update scripts. The update passes the materialized view of 0.2.0. A plain
// INSERT would be sent to subscribers, and stop those that lack the table.
IDGEN_FUNCTION(idgen_create_lease_row) {
  const StoredLease old = PG_ARGISNULL(0) ? StoredLease{} : OldLease::find(PG_GETARG_OID(0)).read();
  write_lease_row(find_lease_table(), old);
  // Memory may have the lease of an extension that was dropped.
  if (has_shared_state()) {
    snowflake_state().uncommitted_by = kCompareWithDisk;
    if (StoredWatermark* watermark = uuid_watermark(IfFull::give_null)) watermark->forget_stored();
  }
  PG_RETURN_VOID();
}

// NULL unless an old dump or memory has a later lease than the row.
IDGEN_FUNCTION(idgen_unwritten_lease) {
  const UnixMs in_memory = has_shared_state() ? lease_of(snowflake_state()) : UnixMs{};
  const StoredLease stored = LeaseStore{}.peek();
  const UnixMs lease = std::max(in_memory, stored.from_old_dump);
  if (lease <= stored.until) PG_RETURN_NULL();
  return time_datum(lease);
}

// A time of 1970 says that the dumped database had none.
IDGEN_FUNCTION(idgen_restore_lease) {
  const UnixMs until = lease_arg(fcinfo, 0);
  const UnixMs polled = lease_arg(fcinfo, 1);
  if (until == UnixMs{} && polled == UnixMs{}) PG_RETURN_BOOL(true);
  check_may_raise("a restore of the Snowflake lease",
                  pg_class_aclcheck(find_lease_table(), GetUserId(), ACL_INSERT) == ACLCHECK_OK);
  if (until != UnixMs{}) raise_lease(until);
  if (polled != UnixMs{}) {
    store_watermark(polled);
    raise_to(uuid_watermark()->time, polled);
  }
  PG_RETURN_BOOL(true);
}

IDGEN_FUNCTION(idgen_adopt_lease) {
  check_may_raise("idgen_adopt_lease()", has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER));
  // An ID is dated at the start of its tick, so this leaves out any tick that holds the time.
  const UnixMs until = std::min(lease_arg(fcinfo, 0) + kLongestTick - Millis{1}, kLastMs);
  raise_lease(until);
  PG_RETURN_VOID();
}

}  // namespace idgen::pg
