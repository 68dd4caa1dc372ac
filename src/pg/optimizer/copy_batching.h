// Lets COPY insert rows in batches when a column's default calls a generator.
//
// COPY inserts row by row if a default has a VOLATILE function other than nextval(), because such a
// function might read the table. No generator does. So:
//
// 1. While COPY plans its defaults, a call to a generator becomes a call to a STABLE *wrapper*.
// 2. The wrapper gets an extra argument that is volatile to all of the server but COPY's test.
// 3. COPY still runs the wrapper for every row, and the wrapper calls the generator.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// Null unless COPY is planning `call`, which is a generator's. `schema` is idgen_internal.
FuncExpr* stable_wrapper_for(const FuncExpr& call, Oid schema);

}  // namespace idgen::pg
