// What the two users of idgen_internal.lease share: lease_store.h and polling/watermark_store.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "pg/server/datum.h"
#include "pg/server/extension.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// InvalidOid in a database that has not been updated.
inline Oid find_lease_table() {
  const Oid relation = find_internal_relation("lease");
  return get_rel_relkind(relation) == RELKIND_RELATION ? relation : InvalidOid;
}

// A crash would empty it, and no standby would have it.
inline void check_is_logged(Oid table) {
  if (get_rel_persistence(table) == RELPERSISTENCE_PERMANENT) return;
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("idgen_internal.lease is unlogged"),
          errdetail("It keeps IDs from going back after a crash or a failover."),
          errhint("As the database's owner, run: ALTER TABLE idgen_internal.lease SET LOGGED;"));
}

inline UnixMs to_lease(TimestampTz time) {
  const UnixUs bounded = std::clamp<UnixUs>(from_timestamp(time), UnixMs{}, kLastMs);
  return std::chrono::floor<Millis>(bounded);
}

// A generator's waits are not the statement's own, so lock_timeout does not apply to them. An error
// restores the setting with the subtransaction.
template <class Action>
void without_lock_timeout(Action action) {
  const int level = NewGUCNestLevel();
  if (LockTimeout != 0) {
    set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
  }
  action();
  AtEOXact_GUC(true, level);
}

inline void wait_for_lock(Oid relation, LOCKMODE mode) {
  without_lock_timeout([&] { LockRelationOid(relation, mode); });
}

// No extension has this OID, so the locks are idgen's alone. Every released library takes the
// first.
inline constexpr Oid kLockKey = 9562;
enum class LeaseColumn : uint8_t { until, polled };

inline void lock_column(LeaseColumn column) {
  without_lock_timeout([&] {
    LockDatabaseObject(ExtensionRelationId, kLockKey, static_cast<uint16>(column), ExclusiveLock);
  });
}

inline void unlock_column(LeaseColumn column) {
  UnlockDatabaseObject(ExtensionRelationId, kLockKey, static_cast<uint16>(column), ExclusiveLock);
}

}  // namespace idgen::pg
