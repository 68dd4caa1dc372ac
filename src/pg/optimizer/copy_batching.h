// Lets COPY insert rows in batches when a column's default calls a generator.
//
// COPY inserts row by row if a default has a VOLATILE function other than nextval(), because such a
// function might read the table. No generator does. So while COPY plans its defaults, the call
// gives way to a *stand-in*: a call to a STABLE function, which COPY still runs for every row.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// Null unless COPY is planning `call`, and it is a generator's. `runner` is a STABLE and STRICT
// function that calls run_stand_in() when it gets more than one argument.
FuncExpr* stand_in_for(const FuncExpr& call, Oid runner);

Datum run_stand_in(FunctionCallInfo fcinfo);

}  // namespace idgen::pg
