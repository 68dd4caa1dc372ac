// The functions that the server calls for advice on a plan. Null declines a request.
#include "pg/optimizer/column_check.h"
#include "pg/optimizer/copy_batching.h"
#include "pg/optimizer/default_arguments.h"
#include "pg/optimizer/inlining.h"

namespace idgen::pg {
namespace {

// Null if the request is of another type.
template <class Request>
Request* request_arg(FunctionCallInfo fcinfo, NodeTag type) {
  auto* request = reinterpret_cast<Request*>(PG_GETARG_POINTER(0));
  return request->type == type ? request : nullptr;
}

}  // namespace

IDGEN_FUNCTION(idgen_generator_support) {
  const auto* request = request_arg<SupportRequestSimplify>(fcinfo, T_SupportRequestSimplify);
  if (request == nullptr) PG_RETURN_POINTER(nullptr);
  if (request->root != nullptr) PG_RETURN_POINTER(without_defaults(request->root, *request->fcall));
  PG_RETURN_POINTER(
      stable_wrapper_for(*request->fcall, get_func_namespace(fcinfo->flinfo->fn_oid)));
}

// For functions that read an ID. It leaves the call as it is.
IDGEN_FUNCTION(idgen_column_support) {
  if (auto* request = request_arg<SupportRequestSimplify>(fcinfo, T_SupportRequestSimplify)) {
    check_column(request->root, *request->fcall);
  }
  PG_RETURN_POINTER(nullptr);
}

// The catalog of 0.2.0 names this symbol for idgen_within too, which must keep its index. It checks
// no column, so that no query starts to fail before the update.
IDGEN_FUNCTION(idgen_is_uuidv7_support) {
  if (auto* request = request_arg<SupportRequestSimplify>(fcinfo, T_SupportRequestSimplify)) {
    PG_RETURN_POINTER(inlined(request->root, *request->fcall));
  }
  if (auto* request =
          request_arg<SupportRequestIndexCondition>(fcinfo, T_SupportRequestIndexCondition)) {
    PG_RETURN_POINTER(index_conditions(*request));
  }
  auto* request = request_arg<SupportRequestSelectivity>(fcinfo, T_SupportRequestSelectivity);
  // Left to itself, the planner would expect a third of all rows to pass. But nearly every key
  // passes idgen_is_uuidv7(id) or idgen_settled(id). And a condition with a range, if it was not
  // inlined, deserves the planner's guess for any range that it does not know.
  if (request != nullptr) request->selectivity = list_length(request->args) == 1 ? 0.99 : 0.005;
  PG_RETURN_POINTER(request);
}

// For conditions on an ID, such as idgen_within.
IDGEN_FUNCTION(idgen_inline_support) {
  idgen_column_support(fcinfo);
  return idgen_is_uuidv7_support(fcinfo);
}

}  // namespace idgen::pg
