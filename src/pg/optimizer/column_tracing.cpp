#include "pg/optimizer/column_tracing.h"

#include <string_view>

#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

// A query, and the one that its Vars of the next level refer to.
struct Scope {
  const Query* query;
  const Scope* outer;
};

const Scope* levels_up(const Scope* scope, Index levels) {
  for (; scope != nullptr && levels > 0; --levels) scope = scope->outer;
  return scope;
}

bool is_min_or_max(Oid function) {
  const std::string_view name = get_func_name(function);
  return name == "min" || name == "max";
}

class Tracer {
 public:
  List* columns = NIL;

  // NOLINTBEGIN(misc-no-recursion): a query is a tree, and value() checks the stack.
  void value(Node* node, const Scope& scope) {
    if (node == nullptr || --steps_left_ < 0) return;
    check_stack_depth();
    if (Node* operand = cast_operand(node)) {
      value(operand, scope);
    } else if (const auto* var = node_as<Var>(node, T_Var)) {
      if (const Scope* own = levels_up(&scope, var->varlevelsup)) variable(*var, *own);
    } else if (const auto* holder = node_as<PlaceHolderVar>(node, T_PlaceHolderVar)) {
      value(reinterpret_cast<Node*>(holder->phexpr), scope);
    } else if (const auto* entry = node_as<TargetEntry>(node, T_TargetEntry)) {
      value(reinterpret_cast<Node*>(entry->expr), scope);
    } else if (const auto* aggregate = node_as<Aggref>(node, T_Aggref)) {
      if (is_min_or_max(aggregate->aggfnoid)) value(item_at<Node>(aggregate->args, 1), scope);
    } else if (const auto* window = node_as<WindowFunc>(node, T_WindowFunc)) {
      if (is_min_or_max(window->winfnoid)) value(item_at<Node>(window->args, 1), scope);
    } else if (const auto* link = node_as<SubLink>(node, T_SubLink)) {
      if (link->subLinkType == EXPR_SUBLINK) output(link->subselect, 1, scope);
    } else if (const auto* either = node_as<CoalesceExpr>(node, T_CoalesceExpr)) {
      // This is also what the column of a FULL JOIN ... USING stands for.
      for (int n = 1; n <= list_length(either->args); ++n) {
        value(item_at<Node>(either->args, n), scope);
      }
    }
  }

 private:
  void variable(const Var& var, const Scope& scope) {
    const auto* from = item_at<RangeTblEntry>(scope.query->rtable, var.varno);
    if (from == nullptr || var.varattno < 1) return;
    if (from->rtekind == RTE_RELATION) {
      columns = lappend(columns, palloc_copy(Column{from->relid, var.varattno}));
    } else if (from->rtekind == RTE_SUBQUERY) {
      output(reinterpret_cast<Node*>(from->subquery), var.varattno, scope);
    } else if (from->rtekind == RTE_JOIN) {
      value(item_at<Node>(from->joinaliasvars, var.varattno), scope);
    } else if (from->rtekind == RTE_CTE) {
      if (!from->self_reference) cte_output(*from, var.varattno, scope);
    } else {
      value(item_at<Node>(grouping_expressions(*from), var.varattno), scope);
    }
  }

  void cte_output(const RangeTblEntry& from, AttrNumber number, const Scope& scope) {
    const Scope* owner = levels_up(&scope, from.ctelevelsup);
    for (int n = 1; owner != nullptr && n <= list_length(owner->query->cteList); ++n) {
      const auto* cte = item_at<CommonTableExpr>(owner->query->cteList, n);
      if (strcmp(cte->ctename, from.ctename) == 0) output(cte->ctequery, number, *owner);
    }
  }

  void output(Node* subquery, AttrNumber number, const Scope& outer) {
    const auto* query = node_as<Query>(subquery, T_Query);
    if (query == nullptr) return;
    const Scope scope{query, &outer};
    if (query->setOperations != nullptr) {
      branches(query->setOperations, number, scope);
    } else {
      const bool selects = query->commandType == CMD_SELECT;
      value(item_at<Node>(selects ? query->targetList : query->returningList, number), scope);
    }
  }

  void branches(Node* node, AttrNumber number, const Scope& scope) {
    check_stack_depth();
    if (const auto* both = node_as<SetOperationStmt>(node, T_SetOperationStmt)) {
      branches(both->larg, number, scope);
      if (both->op != SETOP_EXCEPT) branches(both->rarg, number, scope);
    } else if (const auto* leaf = node_as<RangeTblRef>(node, T_RangeTblRef)) {
      const auto* from = item_at<RangeTblEntry>(scope.query->rtable, leaf->rtindex);
      output(reinterpret_cast<Node*>(from->subquery), number, scope);
    }
  }
  // NOLINTEND(misc-no-recursion)

  // Each CTE of a chain may read the one before it twice, which doubles the paths to a column.
  int steps_left_ = 10000;
};

bool has_exists(Node* node, void* /*unused*/) {
  if (node == nullptr) return false;
  const auto* link = node_as<SubLink>(node, T_SubLink);
  if (link != nullptr && link->subLinkType == EXISTS_SUBLINK) return true;
  return expression_tree_walker(node, tree_callback(has_exists), nullptr);
}

// Right after it has planned an EXISTS, the server tries to hash it instead. For that,
// convert_EXISTS_to_ANY() simplifies the subquery's WHERE again, but with the outer query's root.
// By then the subquery has lost its select list, and the outer query still holds the SubLink.
bool may_be_hashing_exists(const PlannerInfo& root) {
  const List* planned = root.glob->subroots;
  const auto* last = item_at<PlannerInfo>(planned, list_length(planned));
  if (last == nullptr || last->parent_root != &root || last->parse->targetList != NIL) return false;
  return has_exists(reinterpret_cast<Node*>(root.append_rel_list), nullptr) ||
         query_tree_walker(root.parse, tree_callback(has_exists), nullptr,
                           QTW_IGNORE_RC_SUBQUERIES | QTW_IGNORE_JOINALIASES);
}

// While it pulls a subquery up, the server simplifies the functions in its FROM, with a root whose
// parent_root skips a level.
bool may_skip_a_level(const PlannerInfo& root) {
  for (int n = 1; n <= list_length(root.parse->rtable); ++n) {
    auto* calls = reinterpret_cast<Node*>(item_at<RangeTblEntry>(root.parse->rtable, n)->functions);
    for (int level = 0; level <= static_cast<int>(root.query_level); ++level) {
      if (contain_vars_of_level(calls, level)) return true;
    }
  }
  return false;
}

const Scope* outer_scopes(const PlannerInfo& root) {
  const Scope* first = nullptr;
  const Scope** link = &first;
  for (const PlannerInfo* outer = root.parent_root; outer != nullptr; outer = outer->parent_root) {
    Scope* scope = palloc_copy(Scope{outer->parse, nullptr});
    *link = scope;
    link = &scope->outer;
  }
  return first;
}

}  // namespace

Node* cast_operand(Node* node) {
  if (auto* cast = node_as<RelabelType>(node, T_RelabelType)) {
    return reinterpret_cast<Node*>(cast->arg);
  }
  if (auto* cast = node_as<CoerceToDomain>(node, T_CoerceToDomain)) {
    return reinterpret_cast<Node*>(cast->arg);
  }
  const auto* call = node_as<FuncExpr>(node, T_FuncExpr);
  if (call == nullptr) return nullptr;
  for (const Oid cast :
       {F_INT8_INT4, F_INT8_INT2, F_INT4_INT8, F_INT4_INT2, F_INT2_INT8, F_INT2_INT4}) {
    if (call->funcid == cast) return item_at<Node>(call->args, 1);
  }
  return nullptr;
}

List* source_columns(const PlannerInfo& root, Node* value) {
  // Once the server has built its relations, it simplifies their CHECK constraints, in which every
  // table has the number 1. A domain's check comes with no query at all.
  if (root.parse == nullptr || root.simple_rel_array != nullptr) return NIL;
  if (may_be_hashing_exists(root)) return NIL;
  Tracer tracer;
  tracer.value(value, {root.parse, may_skip_a_level(root) ? nullptr : outer_scopes(root)});
  return tracer.columns;
}

}  // namespace idgen::pg
