// Drops the default arguments from a call to idgen_snowflake().
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// The server fills in a call's default arguments, and then sets up idgen_node_id() for every
// statement, which costs more than the Snowflake. This gives the call with no arguments, which the
// library also takes. It gives null for any other call.
FuncExpr* without_defaults(PlannerInfo* root, const FuncExpr& call);

}  // namespace idgen::pg
