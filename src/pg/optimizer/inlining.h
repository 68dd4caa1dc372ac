// Turns a condition such as idgen_within into its comparisons, for indexes and partition pruning.
//
// The server inlines a SQL function too, but not if an argument that it uses twice is costly or has
// a subquery. And it would compare `id::ulid` as a ulid, for which a uuid column has no index.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// The body of the call's function, if that is written as RETURN and a condition. Null leaves the
// call to the server. `root` is null outside a query, as for an index's predicate.
Node* inlined(PlannerInfo* root, const FuncExpr& call);

// The comparisons that an index can serve, for a call that was left. By now the server has turned
// its subqueries into values, which can be copied. It is too late to prune partitions.
List* index_conditions(const SupportRequestIndexCondition& request);

}  // namespace idgen::pg
