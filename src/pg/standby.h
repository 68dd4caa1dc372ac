// Waits for a synchronous standby, as a commit does.
#pragma once

#include "core/lease.h"
#include "pg/server.h"

namespace idgen::pg {

// Whether this session's commits would wait for one now.
inline Standby standby_rule() {
  return *SyncRepStandbyNames != '\0' && SyncRepRequested() ? Standby::wait : Standby::ignore;
}

// Returns once the standby has flushed WAL to `position`, or once none is configured.
void wait_for_standby(XLogRecPtr position);

}  // namespace idgen::pg
