// What the server's sessions share. A crash or a restart wipes it.
#pragma once

#include <atomic>

#include "core/horizon.h"
#include "core/snowflake.h"
#include "core/streams.h"
#include "pg/segment.h"
#include "pg/server.h"

namespace idgen::pg {

struct ClusterState {
  // Guards the three members after it.
  slock_t lock;
  V7Stream v7;
  UlidStream ulid;
  Horizon horizon;

  // When idgen_reset_clock() last ran. Written under the lock too, but readable without it.
  std::atomic<int64_t> reset_wall{0};
  std::atomic<int64_t> reset_steady{0};
};

// Null only under IfFull::give_null.
ClusterState* cluster_state(IfFull if_full = IfFull::fail);

// The current database's.
SnowflakeState& snowflake_state();

}  // namespace idgen::pg
