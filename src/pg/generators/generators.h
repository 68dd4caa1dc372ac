// Makes time-ordered UUIDs and ULIDs.
#pragma once

#include "core/formats/id128.h"
#include "core/units.h"

namespace idgen::pg {

Id128 next_uuidv7();

// For the end of a transaction that has a floor for UUIDs. It cannot fail.
void note_uuids_stored();

// The time of the latest UUIDv7 or ULID that this session has to stay above.
UnixMs latest_stream_time();

}  // namespace idgen::pg
