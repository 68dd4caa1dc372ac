// Waits for a synchronous standby, as a commit does.
#pragma once

#include "core/snowflake/lease.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// Whether this session's commits would wait for one now.
inline Standby standby_rule() {
  return *SyncRepStandbyNames != '\0' && SyncRepRequested() ? Standby::wait : Standby::ignore;
}

// True once the standby has flushed WAL to `position`. False if none is asked for any more.
bool wait_for_standby(XLogRecPtr position);

}  // namespace idgen::pg
