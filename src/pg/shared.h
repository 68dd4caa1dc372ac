// What the server's sessions share. A crash or a restart wipes it.
#pragma once

#include "core/lease.h"
#include "pg/first_segment.h"
#include "pg/segment.h"

namespace idgen::pg {

// Null only under IfFull::give_null.
ClusterState* cluster_state(IfFull if_full = IfFull::fail);

// The current database's.
SnowflakeState& snowflake_state();
Renewal& renewal_state();

}  // namespace idgen::pg
