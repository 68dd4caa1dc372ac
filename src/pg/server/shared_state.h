// What the server's sessions share. A crash or a restart wipes it.
#pragma once

#include "core/polling/watermark.h"
#include "core/polling/writers.h"
#include "core/snowflake/lease.h"
#include "pg/server/first_segment.h"
#include "pg/server/segment.h"

namespace idgen::pg {

// Null only under IfFull::give_null.
ClusterState* cluster_state(IfFull if_full = IfFull::fail);

// The current database's.
SnowflakeState& snowflake_state();
RenewalState& renewal_state();
PollState& poll_state();
// Whether a session on the library of 0.1.0 has used the database's SnowflakeState, and still runs.
bool has_old_session();

// AddinShmemInitLock guards it.
WriterPool writer_pool();
// For polls of UUIDv7s and ULIDs, from any database.
RateLimit& cluster_rate_limit();
// Every transaction that was prepared before the server started has a lower ID. Not for a standby.
Xid first_tracked_xid();

}  // namespace idgen::pg
