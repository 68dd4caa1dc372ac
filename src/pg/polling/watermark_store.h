// The column `polled` of idgen_internal.lease, as core/polling/stored_watermark.h takes it.
#pragma once

#include "core/snowflake/stored_lease.h"
#include "pg/server/headers.h"
#include "pg/snowflake/sync_standby.h"

namespace idgen::pg {

// In a database that has not been updated, it holds no time and takes none.
class WatermarkStore {
 public:
  // An error releases every lock with the subtransaction.
  template <class Action>
  void locked(Action action) {
    lock();
    action();
    unlock();
  }

  // These two need the lock.
  [[nodiscard]] StoredLease read() const;
  uint64_t write(const StoredLease& stored);

  static void flush(uint64_t position) { XLogFlush(position); }
  static bool wait_for_standby(uint64_t position) { return pg::wait_for_standby(position); }

  // Whether a rollback would undo the last write.
  [[nodiscard]] bool may_roll_back() const { return may_roll_back_; }

 private:
  void lock();
  void unlock() const;

  Oid table_ = InvalidOid;
  bool may_roll_back_ = false;
};

// Returns once no restart or failover can bring this database's UUIDs back before `time`.
void store_watermark(UnixMs time);

}  // namespace idgen::pg
