// The Snowflake lease on disk: the sequence idgen_lease.
//
// A sequence is written to WAL, so the lease reaches standbys and backups ahead of every row that
// relies on it. It ignores rollbacks, and pg_dump and pg_upgrade carry it.
#pragma once

#include "core/units.h"
#include "pg/server.h"

namespace idgen::pg {

class LeaseStore {
 public:
  // Finds the sequence beside the function that is being called.
  explicit LeaseStore(FunctionCallInfo fcinfo);

  [[nodiscard]] UnixMs read() const;
  void write(UnixMs until) const;

  // Runs `action` under the database's lease lock. An error releases it with the subtransaction.
  template <class Action>
  void locked(Action action) const {
    LockDatabaseObject(RelationRelationId, sequence_, 0, ExclusiveLock);
    action();
    UnlockDatabaseObject(RelationRelationId, sequence_, 0, ExclusiveLock);
  }

 private:
  NullableDatum call_as_owner(PGFunction function, int64_t value) const;

  Oid sequence_ = InvalidOid;
  Oid owner_ = InvalidOid;
};

}  // namespace idgen::pg
