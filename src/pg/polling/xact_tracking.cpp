#include "pg/polling/xact_tracking.h"

#include "pg/generators/generators.h"
#include "pg/polling/prepared_xacts.h"
#include "pg/polling/uuid_state.h"
#include "pg/polling/xids.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {

XactTracker trackers[2];

namespace {

bool has_callbacks = false;

// The server reports a commit only once new snapshots see it.
template <Family family>
[[gnu::always_inline]] inline void follow_commit() {
  const Xid xid = own_xid();
  if (family == Family::uuids && xid != Xid::none) note_uuids_stored();
  tracker_of(family).finish(xid);
}

[[gnu::noinline]] void follow_other_end(Family family, XactEvent event) {
  XactTracker& tracker = tracker_of(family);
  // A call that failed has left a floor in the slot alone.
  if (event == XACT_EVENT_ABORT) return tracker.finish(Xid::none);
  if (tracker.floor() == kNoFloor) return;
  if (event == XACT_EVENT_PRE_PREPARE) return lock_floor_for_prepare(family, tracker.floor());
  if (family == Family::uuids) note_uuids_stored();
  tracker.prepare(own_xid());
}

void follow_transaction(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_COMMIT) {
    if (tracker_of(Family::uuids).floor() != kNoFloor) follow_commit<Family::uuids>();
    if (tracker_of(Family::snowflakes).floor() != kNoFloor) follow_commit<Family::snowflakes>();
  } else if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PRE_PREPARE ||
             event == XACT_EVENT_PREPARE) {
    follow_other_end(Family::uuids, event);
    follow_other_end(Family::snowflakes, event);
  }
}

void follow_subtransaction(SubXactEvent event, SubTransactionId /*own*/,
                           SubTransactionId /*parent*/, void* /*argument*/) {
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  for (const XactTracker& tracker : trackers) tracker.recover();
}

// It runs while the segments are still attached. A transaction that is open by then will abort.
void end_session(int /*code*/, Datum /*argument*/) {
  for (XactTracker& tracker : trackers) tracker.end_session();
}

}  // namespace

WriterSlots writers_of(Family family) {
  return family == Family::uuids ? uuid_writers() : snowflake_writers();
}

void claim_writer_slot(Family family) {
  WriterPool pool = writers_of(family).pool;
  if (!has_callbacks) {
    before_shmem_exit(end_session, 0);
    RegisterXactCallback(follow_transaction, nullptr);
    RegisterSubXactCallback(follow_subtransaction, nullptr);
    has_callbacks = true;
  }
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  WriterSlot* writer = pool.claim(MyDatabaseId, is_running);
  LWLockRelease(AddinShmemInitLock);
  if (writer == nullptr) elog(ERROR, "idgen has no free writer slot");
  tracker_of(family).writer = writer;
}

}  // namespace idgen::pg
