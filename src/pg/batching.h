// Lets COPY insert rows in batches when a column's default calls a generator.
//
// COPY inserts row by row if a default has a VOLATILE function other than nextval(), because such a
// function might read the table. No generator does. So while COPY plans its defaults, the call
// gives way to a *stand-in*: a call to a STABLE function, which COPY still runs for every row.
#pragma once

#include "pg/server.h"

namespace idgen::pg {

// Null unless COPY is planning `call`. `runner` is a STABLE function that calls run_stand_in() when
// its first argument is an ExprState.
FuncExpr* stand_in_for(const FuncExpr& call, Oid runner);

Datum run_stand_in(FunctionCallInfo fcinfo);

}  // namespace idgen::pg
