#include "pg/inlining.h"

namespace idgen::pg {
namespace {

Node* body_of(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) elog(ERROR, "cache lookup failed for function %u", function);
  bool absent = false;
  const Datum stored = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &absent);
  auto* query = absent ? nullptr : static_cast<Query*>(stringToNode(TextDatumGetCString(stored)));
  ReleaseSysCache(row);
  if (query == nullptr || query->type != T_Query) return nullptr;
  return reinterpret_cast<Node*>(static_cast<TargetEntry*>(linitial(query->targetList))->expr);
}

// Finds what contain_volatile_functions() misses. A second run of FOR UPDATE SKIP LOCKED could take
// another row. And a partition's conditions come here again, with each subquery an opaque plan.
bool may_vary(Node* node, void* /*unused*/) {
  if (node == nullptr) return false;
  if (node->type == T_SubPlan) return true;
  const auto again = tree_callback(may_vary);
  if (node->type != T_Query) return expression_tree_walker(node, again, nullptr);
  auto* query = reinterpret_cast<Query*>(node);
  return query->rowMarks != NIL || query_tree_walker(query, again, nullptr, 0);
}

bool can_run_twice(List* arguments) {
  auto* all = reinterpret_cast<Node*>(arguments);
  return !contain_volatile_functions(all) && !may_vary(all, nullptr);
}

RelabelType* as_uuid(void* id) {
  return makeRelabelType(static_cast<Expr*>(id), UUIDOID, -1, InvalidOid, COERCE_EXPLICIT_CAST);
}

// Both types sort alike. Two casts that undo each other are dropped later, which leaves the column.
void see_through_cast(OpExpr& comparison) {
  auto* id = static_cast<RelabelType*>(linitial(comparison.args));
  if (id->xpr.type != T_RelabelType) return;
  if (getBaseType(exprType(reinterpret_cast<Node*>(id->arg))) != UUIDOID) return;
  comparison.opno = OpernameGetOprid(SystemFuncName(get_opname(comparison.opno)), UUIDOID, UUIDOID);
  comparison.opfuncid = get_opcode(comparison.opno);
  comparison.args = lappend(lappend(NIL, as_uuid(id)), as_uuid(lsecond(comparison.args)));
}

Node* with_arguments(Node* node, void* arguments) {
  if (node == nullptr) return nullptr;
  if (node->type == T_Param) {
    const int n = reinterpret_cast<Param*>(node)->paramid - 1;
    return static_cast<Node*>(copyObjectImpl(list_nth(static_cast<List*>(arguments), n)));
  }
  Node* copy = expression_tree_mutator(node, tree_callback(with_arguments), arguments);
  if (copy->type == T_OpExpr) see_through_cast(*reinterpret_cast<OpExpr*>(copy));
  return copy;
}

}  // namespace

Node* inlined(PlannerInfo* root, const FuncExpr& call) {
  Node* body = body_of(call.funcid);
  if (body == nullptr || !can_run_twice(call.args) || !may_execute(GetUserId(), call.funcid)) {
    return nullptr;
  }
  if (root != nullptr) record_plan_function_dependency(root, call.funcid);
  return eval_const_expressions(root, with_arguments(body, call.args));
}

}  // namespace idgen::pg
