// The Snowflake lease on disk, as core/snowflake/lease.h takes it: the row of idgen_internal.lease.
#pragma once

#include <array>

#include "core/snowflake/lease.h"
#include "pg/generators/clocks.h"
#include "pg/server/headers.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/old_lease.h"
#include "pg/snowflake/sync_standby.h"

namespace idgen::pg {

// The relations that hold the lease.
struct LeaseRelations {
  Oid table = InvalidOid;
  // In a database that has not been updated, these stand in for the table.
  OldLease old;
  Oid dumped_sequence = InvalidOid;

  static LeaseRelations find();

  [[nodiscard]] std::array<Oid, 4> all() const {
    return {table, dumped_sequence, old.own_sequence, old.view};
  }
};

class LeaseStore {
 public:
  // Reads with no lease lock, so it works on a standby too.
  StoredLease peek();

  // An error releases every lock with the subtransaction.
  template <class Action>
  void locked(Action action) {
    lock();
    action();
    unlock();
  }

  // These three need the lock.
  StoredLease read();
  uint64_t write(const StoredLease& stored);
  void announce(UnixMs lease) const;

  static void flush_soon(uint64_t position) { XLogSetAsyncXactLSN(position); }
  static void flush(uint64_t position) { XLogFlush(position); }
  static bool wait_for_standby(uint64_t position) { return pg::wait_for_standby(position); }

 private:
  void lock_relations(LOCKMODE old_mode);
  void unlock_relations();
  void lock();
  void unlock();

  LeaseRelations relations_;
  LOCKMODE mode_ = NoLock;
  XLogRecPtr last_write_ = InvalidXLogRecPtr;
  // What read() last found in an old dump's sequence.
  UnixMs from_old_dump_{};
};

// The caller has locked the table.
XLogRecPtr write_lease_row(Oid table, const StoredLease& stored);

// For a lease that came from elsewhere.
void warn_if_ahead(UnixMs lease);

// Gives `action` the current database's lease.
template <class Action>
auto with_lease(Action action) {
  LeaseStore store;
  Clocks clocks;
  return action(Lease{snowflake_state(), renewal_state(), store, clocks});
}

}  // namespace idgen::pg
