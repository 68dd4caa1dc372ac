// The floors of transactions that were prepared before the server started. Their Writers are gone,
// but the server restores their locks. So each one takes a lock whose name is its floor.
#pragma once

#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// Call it just before PREPARE TRANSACTION.
void keep_floor_over_restart(UnixMs floor);

// A floor for those of this database that the snapshot does not see.
UnixMs floor_from_before_start(Snapshot snapshot);

}  // namespace idgen::pg
