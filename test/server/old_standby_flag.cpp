// A test module that sets the server's flag for synchronous standbys as releases before May 2025
// did. To their successors, the same byte means that there is no such standby.
#include "pg/server/headers.h"

extern "C" {
PG_MODULE_MAGIC;
}

IDGEN_FUNCTION(set_old_standby_flag) {
  // The flag follows this array, under either of its names.
  *reinterpret_cast<bool*>(WalSndCtl->lsn + NUM_SYNC_REP_WAIT_MODE) = true;
  PG_RETURN_VOID();
}
