// What the server's sessions share so that UUIDv7s and ULIDs can be polled. It has a segment of its
// own, so that a session which makes only those attaches no other.
#pragma once

#include "core/polling/stored_watermark.h"
#include "pg/polling/writer_slots.h"
#include "pg/server/segment.h"

namespace idgen::pg {

Segment uuid_segment();

// The current database's, raised to the time on disk. Null only under IfFull::give_null. Not for a
// standby.
StoredWatermark* uuid_watermark(IfFull if_full = IfFull::fail);

WriterSlots uuid_writers();

}  // namespace idgen::pg
