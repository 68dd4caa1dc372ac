// The one function that the server calls for advice on a plan. Each request goes to its handler.
#include "pg/optimizer/copy_batching.h"
#include "pg/optimizer/inlining.h"
#include "pg/snowflake/snowflake.h"

namespace idgen::pg {
namespace {

// Left to itself, the planner would expect a third of all rows to pass. But nearly every key
// between two version 7 bounds passes idgen_is_uuidv7(id). And an idgen_within that was not inlined
// deserves the planner's guess for any range that it does not know.
Datum estimate(SupportRequestSelectivity* request) {
  request->selectivity = list_length(request->args) == 1 ? 0.99 : 0.005;
  return PointerGetDatum(request);
}

// Null leaves the call as it is. The call may be to any function that has support.
void* simplify(const SupportRequestSimplify& request, Oid support) {
  if (request.fcall->funcresulttype == BOOLOID) return inlined(request.root, *request.fcall);
  return request.root != nullptr ? without_defaults(request.root, *request.fcall)
                                 : stand_in_for(*request.fcall, support);
}

}  // namespace

// Every SQL support function must name this symbol, whatever it supports. It is the only one in the
// library of 0.1.0, which declines all but selectivity requests. A session on that library would
// fail on a new name as soon as it planned a call.
IDGEN_FUNCTION(idgen_is_uuidv7_support) {
  if (PG_NARGS() > 1) return run_stand_in(fcinfo);

  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  switch (request->type) {
    case T_SupportRequestSelectivity:
      return estimate(reinterpret_cast<SupportRequestSelectivity*>(request));
    case T_SupportRequestSimplify:
      return PointerGetDatum(
          simplify(*reinterpret_cast<SupportRequestSimplify*>(request), fcinfo->flinfo->fn_oid));
    case T_SupportRequestIndexCondition:
      return PointerGetDatum(
          index_conditions(*reinterpret_cast<SupportRequestIndexCondition*>(request)));
    default:
      return Datum{0};
  }
}

}  // namespace idgen::pg
