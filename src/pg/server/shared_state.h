// What the server's sessions share. A crash or a restart wipes it.
#pragma once

#include "core/polling/watermark.h"
#include "core/snowflake/lease.h"
#include "pg/polling/writer_slots.h"
#include "pg/server/first_segment.h"
#include "pg/server/headers.h"
#include "pg/server/segment.h"

namespace idgen::pg {

Segment first_segment();
Segment second_segment();
Segment third_segment();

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
LayoutWatermarks& layout_watermarks();

WriterSlots snowflake_writers();

// For polls in a database that has not been updated: see polling/old_catalog.h.
struct OldPollState {
  RateLimit rate_limit;
  // The end of the latest tick that holds a Snowflake.
  std::atomic<UnixMs> tick_end{UnixMs{}};
};
OldPollState& old_poll_state();
RateLimit& old_cluster_rate_limit();

}  // namespace idgen::pg
