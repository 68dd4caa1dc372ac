// What the server's sessions share. A crash or a restart wipes it.
#pragma once

#include "core/polling/watermark.h"
#include "core/polling/writers.h"
#include "core/snowflake/lease.h"
#include "pg/server/first_segment.h"
#include "pg/server/headers.h"
#include "pg/server/segment.h"

namespace idgen::pg {

// Null only under IfFull::give_null.
ClusterState* cluster_state(IfFull if_full = IfFull::fail);

// False in single-user mode, and if the server has no memory to spare for idgen.
bool has_shared_state();

// A value for SnowflakeState::uncommitted_by. No transaction has this ID, so the next Snowflake
// compares the lease in memory with the one on disk.
inline constexpr TransactionId kCompareWithDisk = FrozenTransactionId;

ServerSlots& server_slots();

// The current database's.
SnowflakeState& snowflake_state();
RenewalState& renewal_state();
PollState& poll_state();

// A claim needs AddinShmemInitLock, which sessions on 0.2.0 take too.
WriterPool writer_pool();
// For polls of UUIDv7s and ULIDs, from any database.
RateLimit& cluster_rate_limit();
// Every transaction that was prepared before the server started has a lower ID. Not for a standby.
Xid first_tracked_xid();

}  // namespace idgen::pg
