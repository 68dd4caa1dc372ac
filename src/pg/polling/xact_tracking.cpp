#include "pg/polling/xact_tracking.h"

#include "pg/polling/prepared_xacts.h"
#include "pg/polling/xids.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {

Hold hold;

namespace {

bool has_callbacks = false;

// The server reports a commit only once new snapshots see it.
void follow_transaction(XactEvent event, void* /*argument*/) {
  switch (event) {
    case XACT_EVENT_COMMIT:
      return hold.finish(own_xid());
    case XACT_EVENT_ABORT:
      return hold.finish(Xid::none);
    case XACT_EVENT_PRE_PREPARE:
      if (hold.floor() != kNoFloor) keep_floor_over_restart(hold.floor());
      return;
    case XACT_EVENT_PREPARE:
      return hold.prepare(own_xid());
    default:
      return;
  }
}

void follow_subtransaction(SubXactEvent event, SubTransactionId /*own*/,
                           SubTransactionId /*parent*/, void* /*argument*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) hold.recover();
}

}  // namespace

void need_writer() {
  if (likely(hold.writer != nullptr)) return;
  WriterPool pool = writer_pool();
  if (!has_callbacks) {
    // It runs while the segment is still attached. A transaction that is open by then will abort.
    before_shmem_exit([](int, Datum) { hold.end_session(); }, 0);
    RegisterXactCallback(follow_transaction, nullptr);
    RegisterSubXactCallback(follow_subtransaction, nullptr);
    has_callbacks = true;
  }
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  hold.writer = pool.claim(MyDatabaseId, is_running);
  LWLockRelease(AddinShmemInitLock);
  if (hold.writer == nullptr) elog(ERROR, "idgen has no free writer slot");
}

}  // namespace idgen::pg
