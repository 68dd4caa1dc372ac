// Refuses a call that would misread a column, while the query is planned.
//
// An ID does not say what it is, so such a call would give wrong answers with no error. But a
// column's default does say:
//
// 1. Trace the call's first argument to columns of tables (column_tracing.h).
// 2. Find their defaults, and those of the keys that they reference (column_contents.h).
// 3. Work out what each default makes (default_output.h).
// 4. Raise an error if that is not what the call reads. Where any step cannot tell, let it pass.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// `call` takes an ID first, or gives a bound to compare one with. `root` is null outside a query,
// as for an index or a constraint, and then nothing is checked.
void check_column(PlannerInfo* root, const FuncExpr& call);

}  // namespace idgen::pg
