// Has this session's transactions hold pollers back, as core/polling/writers.h describes.
#pragma once

#include "core/polling/writers.h"
#include "pg/server/headers.h"

namespace idgen::pg {

[[gnu::visibility("hidden")]] extern Hold hold;

// Gives the session a Writer, if it has none.
void need_writer();

// Nothing that is made on a standby is stored there. A parallel worker ends before its leader's
// transaction does, so it cannot hold for it.
inline bool can_hold() { return !IsParallelWorker() && !RecoveryInProgress(); }

}  // namespace idgen::pg
