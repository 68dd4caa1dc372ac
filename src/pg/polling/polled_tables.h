// Notices when a statement cannot see all the rows of its tables, though its snapshot does.
//
// A plan does not read a partition that was attached after it was made. And a table that was
// rewritten after a snapshot was taken looks empty in it. Either way, a poller would pass over the
// rows there. So each call that polls gets its statement's tables as one more argument.
#pragma once

#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// kUnknownFloor if the tables in argument `n` have changed. Otherwise, or with no such argument,
// kNoFloor.
UnixMs floor_of_tables(FunctionCallInfo fcinfo, int n, Snapshot snapshot);

}  // namespace idgen::pg
