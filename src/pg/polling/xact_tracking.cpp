#include "pg/polling/xact_tracking.h"

#include "pg/polling/prepared_xacts.h"
#include "pg/polling/xids.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {

XactTracker tracker;

namespace {

bool has_callbacks = false;

// The server reports a commit only once new snapshots see it.
void follow_transaction(XactEvent event, void* /*argument*/) {
  switch (event) {
    case XACT_EVENT_COMMIT:
      return tracker.finish(own_xid());
    case XACT_EVENT_ABORT:
      return tracker.finish(Xid::none);
    case XACT_EVENT_PRE_PREPARE:
      if (tracker.floor() != kNoFloor) lock_floor_for_prepare(tracker.floor());
      return;
    case XACT_EVENT_PREPARE:
      return tracker.prepare(own_xid());
    default:
      return;
  }
}

void follow_subtransaction(SubXactEvent event, SubTransactionId /*own*/,
                           SubTransactionId /*parent*/, void* /*argument*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) tracker.recover();
}

}  // namespace

void claim_writer_slot() {
  if (likely(tracker.writer != nullptr)) return;
  WriterPool pool = writer_pool();
  if (!has_callbacks) {
    // It runs while the segment is still attached. A transaction that is open by then will abort.
    before_shmem_exit([](int, Datum) { tracker.end_session(); }, 0);
    RegisterXactCallback(follow_transaction, nullptr);
    RegisterSubXactCallback(follow_subtransaction, nullptr);
    has_callbacks = true;
  }
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  tracker.writer = pool.claim(MyDatabaseId, is_running);
  LWLockRelease(AddinShmemInitLock);
  if (tracker.writer == nullptr) elog(ERROR, "idgen has no free writer slot");
}

}  // namespace idgen::pg
