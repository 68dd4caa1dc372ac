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

}  // namespace

// Not SyncRepWaitForLSN(). A cancel makes that return as if all were well, and tell the client that
// its transaction has committed.
bool wait_for_standby(XLogRecPtr position) {
  const SteadyMs start = Clocks::steady();
  while (flushed_on_standby() < position) {
    // A reload may have emptied synchronous_standby_names. The server has a shared flag for that,
    // but its meaning changed in minor releases, so this reads the configuration itself.
    if (ConfigReloadPending != 0) {
      ConfigReloadPending = 0;
      ProcessConfigFile(PGC_SIGHUP);
    }
    if (standby_rule() == Standby::ignore) return false;
    // Looks often at first, and ten times a second once the standby seems to be down.
    const Millis pause = std::clamp((Clocks::steady() - start) / 8, Millis{1}, Millis{100});
    wait_for(pause, WAIT_EVENT_SYNC_REP);
  }
  return true;
}

}  // namespace idgen::pg
