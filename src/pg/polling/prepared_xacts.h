// The floors of transactions that were prepared before the server started. Their WriterSlots are
// gone, but the server restores their locks. So each one takes a lock whose name is its floor.
#pragma once

#include "core/polling/writers.h"
#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// Call it just before PREPARE TRANSACTION.
void lock_floor_for_prepare(Family family, UnixMs floor);

// A floor for those of this database that the snapshot does not see. All have IDs below `first`.
UnixMs floor_of_recovered_xacts(Family family, Xid first, Snapshot snapshot);

}  // namespace idgen::pg
