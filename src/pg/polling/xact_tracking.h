// Publishes each transaction's oldest ID time for idgen_settled(). See core/polling/writers.h.
#pragma once

#include "core/polling/writers.h"
#include "pg/server/headers.h"

namespace idgen::pg {

[[gnu::visibility("hidden")]] extern XactTracker tracker;

// Gives the session a WriterSlot, if it has none.
void claim_writer_slot();

// Nothing that is made on a standby is stored there. A parallel worker ends before its leader's
// transaction does, so it cannot publish a floor for it.
inline bool can_track() { return !IsParallelWorker() && !RecoveryInProgress(); }

}  // namespace idgen::pg
