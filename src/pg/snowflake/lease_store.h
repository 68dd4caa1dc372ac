// The Snowflake lease on disk, as core/snowflake/lease.h takes it: the sequences idgen_lease and
// idgen_lease_own, and the materialized view idgen_internal.lease, which is the record.
#pragma once

#include "core/snowflake/lease.h"
#include "pg/generators/clocks.h"
#include "pg/server/headers.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/inplace_row.h"
#include "pg/snowflake/sync_standby.h"

namespace idgen::pg {

class LeaseStore {
 public:
  // The sequences are beside the function that is being called.
  explicit LeaseStore(FunctionCallInfo fcinfo)
      : schema_(get_func_namespace(fcinfo->flinfo->fn_oid)) {}
  explicit LeaseStore(Oid schema) : schema_(schema) {}

  // Reads with no lease lock, so it works on a standby too.
  StoredLease look();
  // Points the session's CellWatch at the dumped sequence.
  void watch();

  // An error releases every lock with the subtransaction.
  template <class Action>
  void locked(Action action) {
    lock();
    action();
    unlock();
  }

  // These five need the lock.
  [[nodiscard]] StoredLease read() const;
  [[nodiscard]] uint64_t write_record(LeaseRecord record) const;
  [[nodiscard]] uint64_t write_spare(UnixMs time) const;
  void write_echo(UnixMs echo) const;
  void replace_dumped(UnixMs seen, UnixMs time) const;

  static void flush_soon(uint64_t position) { XLogSetAsyncXactLSN(position); }
  static void flush(uint64_t position) { XLogFlush(position); }
  static bool wait_for_standby(uint64_t position) { return pg::wait_for_standby(position); }
  void announce(Finding finding) const;

 private:
  enum Part : uint8_t { kDumped, kSpare, kRecord, kParts };

  [[nodiscard]] Oid find(int part) const;
  void open(int parts, LOCKMODE mode);
  void close(LOCKMODE mode);
  void lock();
  void unlock();

  Oid schema_;
  Oid relations_[kParts] = {};
  Cell cells_[kParts];
};

// Gives `action` the current database's lease.
template <class Action>
auto with_lease(FunctionCallInfo fcinfo, Action action) {
  LeaseStore store{fcinfo};
  Clocks clocks;
  return action(Lease{snowflake_state(), renewal_state(), store, clocks});
}

}  // namespace idgen::pg
