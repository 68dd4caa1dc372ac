// Finds the columns that a query compares with a bound, as in id < idgen_snowflake_min(at).
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// A list of Column, for the calls to `function` that leave `layout` out. The server shows a support
// function only its own call, so this searches root's query and the one around it.
List* columns_compared_with(const PlannerInfo& root, Oid function);

}  // namespace idgen::pg
