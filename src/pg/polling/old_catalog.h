// Polling in a database that has not been updated, where sessions on 0.2.0 may work beside ours.
//
// Those know no watermark, and keep one floor for both families, among the Snowflakes' slots. So
// there a poll raises the shared streams themselves, and UUIDs need idgen.ordering = cluster.
#pragma once

#include "core/units.h"

namespace idgen::pg {

// Call it before each ID under cluster ordering, which will not lie before `floor`.
void hold_old_pollers(UnixMs floor);

// Call it with each Snowflake whose tick is over a millisecond long. A counter does not show that.
void tell_old_pollers(UnixMs tick_end);

}  // namespace idgen::pg
