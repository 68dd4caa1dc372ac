// Publishes each transaction's oldest ID time for idgen_settled(). See core/polling/writers.h.
#pragma once

#include "core/polling/writers.h"
#include "pg/polling/writer_slots.h"
#include "pg/server/headers.h"

namespace idgen::pg {

[[gnu::visibility("hidden")]] extern XactTracker trackers[2];

inline XactTracker& tracker_of(Family family) { return trackers[static_cast<int>(family)]; }

WriterSlots writers_of(Family family);

// For a session whose tracker has no WriterSlot.
void claim_writer_slot(Family family);

// Nothing that is made on a standby is stored there. A parallel worker ends before its leader's
// transaction does, so it cannot publish a floor for it.
inline bool can_track() { return !IsParallelWorker() && !RecoveryInProgress(); }

}  // namespace idgen::pg
