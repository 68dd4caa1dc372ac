#include "pg/snowflake/sync_standby.h"

#include <algorithm>

#include "pg/generators/clocks.h"

namespace idgen::pg {
namespace {

XLogRecPtr flushed_on_standby() {
  LWLockAcquire(SyncRepLock, LW_SHARED);
  const XLogRecPtr position = WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH];
  LWLockRelease(SyncRepLock);
  return position;
}

// A poll may wait in a parallel query, where no setting can change.
void follow_reload(Millis waited) {
  if (!IsInParallelMode()) {
    ConfigReloadPending = 0;
    ProcessConfigFile(PGC_SIGHUP);
  } else if (waited > Millis{1000}) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("the configuration was reloaded while a parallel query waited for a standby"),
            errhint("Run the query again."));
  }
}

}  // namespace

// Not SyncRepWaitForLSN(). A cancel makes that return as if all were well, and tell the client that
// its transaction has committed.
bool wait_for_standby(XLogRecPtr position) {
  const SteadyMs start = Clocks::steady();
  while (flushed_on_standby() < position) {
    // A reload may have emptied synchronous_standby_names. The server has a shared flag for that,
    // but its meaning changed in minor releases, so this reads the configuration itself.
    if (ConfigReloadPending != 0) follow_reload(Clocks::steady() - start);
    if (standby_rule() == Standby::ignore) return false;
    // Looks often at first, and ten times a second once the standby seems to be down.
    const Millis pause = std::clamp((Clocks::steady() - start) / 8, Millis{1}, Millis{100});
    wait_for(pause, WAIT_EVENT_SYNC_REP);
  }
  return true;
}

}  // namespace idgen::pg
