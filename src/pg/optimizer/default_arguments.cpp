#include "pg/optimizer/default_arguments.h"

#include "core/formats/layout.h"
#include "pg/server/datum.h"
#include "pg/server/settings.h"

namespace idgen::pg {

extern "C" Datum idgen_snowflake(FunctionCallInfo fcinfo);

namespace {

bool is_default_layout(const Node* argument) {
  if (argument->type != T_Const) return false;
  const auto* layout = reinterpret_cast<const Const*>(argument);
  return layout->consttype == TEXTOID && !layout->constisnull &&
         text_value(layout->constvalue) == kDefaultPreset.name;
}

bool is_call_to(const FuncExpr& call, PGFunction symbol) {
  if (call.xpr.type != T_FuncExpr) return false;
  FmgrInfo function;
  fmgr_info(call.funcid, &function);
  return function.fn_addr == symbol;
}

}  // namespace

FuncExpr* without_defaults(PlannerInfo* root, const FuncExpr& call) {
  if (list_length(call.args) != 2 || !is_default_layout(static_cast<Node*>(lsecond(call.args)))) {
    return nullptr;
  }
  const auto& node = *static_cast<const FuncExpr*>(linitial(call.args));
  if (!is_call_to(call, idgen_snowflake) || !is_call_to(node, idgen_node_id)) return nullptr;
  // The plan no longer checks this right, so all must have it, and a REVOKE discards the plan.
  if (!may_execute(ACL_ID_PUBLIC, node.funcid)) return nullptr;
  record_plan_function_dependency(root, node.funcid);
  return makeFuncExpr(call.funcid, call.funcresulttype, NIL, InvalidOid, InvalidOid,
                      COERCE_EXPLICIT_CALL);
}

}  // namespace idgen::pg
