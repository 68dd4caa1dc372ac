// The Snowflake lease on disk: the sequences idgen_lease and idgen_lease_own.
//
// A sequence is written to WAL, so the lease reaches standbys and backups ahead of every row that
// relies on it. It ignores rollbacks, and pg_dump and pg_upgrade can carry it.
#pragma once

#include "core/units.h"
#include "pg/server.h"

namespace idgen::pg {

class LeaseStore {
 public:
  // The sequences are beside the function that is being called.
  explicit LeaseStore(FunctionCallInfo fcinfo)
      : schema_(get_func_namespace(fcinfo->flinfo->fn_oid)) {}

  [[nodiscard]] UnixMs read() const;
  [[nodiscard]] UnixMs read_own() const;
  void write(UnixMs until) const;

  // Runs `action` under the database's lease lock. An error releases it with the subtransaction.
  template <class Action>
  static void locked(Action action) {
    // No extension has this OID, so the lock is idgen's alone.
    LockDatabaseObject(ExtensionRelationId, kLockKey, 0, ExclusiveLock);
    action();
    UnlockDatabaseObject(ExtensionRelationId, kLockKey, 0, ExclusiveLock);
  }

 private:
  static constexpr Oid kLockKey = 9562;

  Oid schema_;
};

}  // namespace idgen::pg
