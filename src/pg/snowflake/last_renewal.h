// When any database of this server last moved its lease, for ServerSlots::skip_borrowed().
//
// It is a file, because a database cannot read another's lease. It needs no flush: it matters only
// for a second, and a machine takes longer than that to come back.
#pragma once

#include "core/units.h"

namespace idgen::pg {

void write_last_renewal(UnixMs now);

// Zero if there was none.
UnixMs read_last_renewal();

}  // namespace idgen::pg
