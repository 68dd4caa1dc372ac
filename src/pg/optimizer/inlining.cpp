#include "pg/optimizer/inlining.h"

#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

Node* body_of(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (row == nullptr) elog(ERROR, "cache lookup failed for function %u", function);
  auto* query = node_as<Query>(stored_tree(PROCOID, row, Anum_pg_proc_prosqlbody), T_Query);
  ReleaseSysCache(row);
  if (query == nullptr) return nullptr;
  return reinterpret_cast<Node*>(static_cast<TargetEntry*>(linitial(query->targetList))->expr);
}

// Finds what contain_volatile_functions() misses. FOR UPDATE could lock a second row. And a
// partition's conditions come here again, with each subquery an opaque plan.
bool must_run_once(Node* node, void* /*unused*/) {
  if (node == nullptr) return false;
  if (node->type == T_SubPlan) return true;
  const auto again = tree_callback(must_run_once);
  if (node->type != T_Query) return expression_tree_walker(node, again, nullptr);
  auto* query = reinterpret_cast<Query*>(node);
  return query->rowMarks != NIL || query_tree_walker(query, again, nullptr, 0);
}

// Each comparison gets a copy of the range, and uses one end of it. A subquery can give another row
// the second time, as with ties under LIMIT, so both ends must not come from the same one. In
// tstzrange(a, b) they do not.
bool can_copy(Node* argument) {
  if (contain_volatile_functions(argument)) return false;
  const Oid function =
      argument->type == T_FuncExpr ? reinterpret_cast<FuncExpr*>(argument)->funcid : InvalidOid;
  const bool ends_apart = function == F_TSTZRANGE_TIMESTAMPTZ_TIMESTAMPTZ ||
                          function == F_TSTZRANGE_TIMESTAMPTZ_TIMESTAMPTZ_TEXT;
  return ends_apart ? !must_run_once(argument, nullptr) : !contain_subplans(argument);
}

// A grouping set can make `id::ulid` NULL, and leave `id` as it is.
bool may_group_by(const PlannerInfo* root, Oid type) {
  if (root == nullptr || root->parse == nullptr || root->parse->groupingSets == NIL) return false;
  for (int n = 0; n < list_length(root->parse->targetList); ++n) {
    const auto* column = static_cast<TargetEntry*>(list_nth(root->parse->targetList, n));
    const Oid its_type = getBaseType(exprType(reinterpret_cast<Node*>(column->expr)));
    if (column->ressortgroupref != 0 && its_type == type) return true;
  }
  return false;
}

RelabelType* as_uuid(void* id) {
  return makeRelabelType(static_cast<Expr*>(id), UUIDOID, -1, InvalidOid, COERCE_EXPLICIT_CAST);
}

// Both types sort alike. Two casts that undo each other are dropped later, which leaves the column.
void see_through_cast(const PlannerInfo* root, OpExpr& comparison) {
  auto* id = static_cast<RelabelType*>(linitial(comparison.args));
  if (id->xpr.type != T_RelabelType) return;
  if (getBaseType(exprType(reinterpret_cast<Node*>(id->arg))) != UUIDOID) return;
  if (may_group_by(root, id->resulttype)) return;
  comparison.opno = OpernameGetOprid(SystemFuncName(get_opname(comparison.opno)), UUIDOID, UUIDOID);
  comparison.opfuncid = get_opcode(comparison.opno);
  comparison.args = lappend(lappend(NIL, as_uuid(id)), as_uuid(lsecond(comparison.args)));
}

struct Call {
  const PlannerInfo* root;
  List* arguments;
};

Node* with_arguments(Node* node, void* context) {
  if (node == nullptr) return nullptr;
  const Call& call = *static_cast<Call*>(context);
  if (node->type == T_Param) {
    const int n = reinterpret_cast<Param*>(node)->paramid - 1;
    return static_cast<Node*>(copyObjectImpl(list_nth(call.arguments, n)));
  }
  Node* copy = expression_tree_mutator(node, tree_callback(with_arguments), context);
  if (copy->type == T_OpExpr) see_through_cast(call.root, *reinterpret_cast<OpExpr*>(copy));
  return copy;
}

}  // namespace

Node* inlined(PlannerInfo* root, const FuncExpr& call) {
  Node* body = body_of(call.funcid);
  if (body == nullptr || !may_execute(GetUserId(), call.funcid)) return nullptr;
  for (int n = 0; n < list_length(call.args); ++n) {
    if (!can_copy(static_cast<Node*>(list_nth(call.args, n)))) return nullptr;
  }
  if (root != nullptr) record_plan_function_dependency(root, call.funcid);
  Call context{root, call.args};
  return eval_const_expressions(root, with_arguments(body, &context));
}

List* index_conditions(const SupportRequestIndexCondition& request) {
  if (request.indexarg != 0 || request.node->type != T_FuncExpr) return NIL;
  Node* condition = inlined(request.root, *reinterpret_cast<FuncExpr*>(request.node));
  const List* parts = make_ands_implicit(reinterpret_cast<Expr*>(condition));
  List* usable = NIL;
  for (int n = 0; n < list_length(parts); ++n) {
    auto* part = static_cast<OpExpr*>(list_nth(parts, n));
    if (part->xpr.type == T_OpExpr && op_in_opfamily(part->opno, request.opfamily) &&
        is_pseudo_constant_for_index(request.root, static_cast<Node*>(lsecond(part->args)),
                                     request.index)) {
      usable = lappend(usable, part);
    }
  }
  return usable;
}

}  // namespace idgen::pg
