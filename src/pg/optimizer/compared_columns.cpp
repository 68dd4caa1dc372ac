#include "pg/optimizer/compared_columns.h"

#include <initializer_list>

#include "pg/optimizer/column_tracing.h"
#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

struct Comparisons {
  Oid function;
  // What each call is compared with.
  List* operands = NIL;
};

// Also as the result of a scalar subquery. A call with no text argument has no collation.
bool is_call_without_layout(Node* node, Oid function) {
  if (const auto* link = node_as<SubLink>(node, T_SubLink)) {
    const auto* query = node_as<Query>(link->subselect, T_Query);
    const auto* result = query != nullptr ? item_at<TargetEntry>(query->targetList, 1) : nullptr;
    node = result != nullptr ? reinterpret_cast<Node*>(result->expr) : nullptr;
  }
  const auto* call = node_as<FuncExpr>(node, T_FuncExpr);
  return call != nullptr && call->funcid == function && !OidIsValid(call->inputcollid);
}

bool find_comparisons(Node* node, void* context) {
  if (node == nullptr || node->type == T_Query) return false;
  auto& found = *static_cast<Comparisons*>(context);
  const auto* comparison = node_as<OpExpr>(node, T_OpExpr);
  if (comparison != nullptr && comparison->opresulttype == BOOLOID) {
    for (const int side : {1, 2}) {
      if (!is_call_without_layout(item_at<Node>(comparison->args, side), found.function)) continue;
      found.operands =
          list_append_unique(found.operands, item_at<Node>(comparison->args, 3 - side));
    }
  }
  return expression_tree_walker(node, tree_callback(find_comparisons), context);
}

}  // namespace

List* columns_compared_with(const PlannerInfo& root, Oid function) {
  List* columns = NIL;
  for (const PlannerInfo* level : {&root, static_cast<const PlannerInfo*>(root.parent_root)}) {
    if (level == nullptr || level->parse == nullptr) continue;
    Comparisons found{function};
    query_tree_walker(level->parse, tree_callback(find_comparisons), &found,
                      QTW_IGNORE_RC_SUBQUERIES);
    for (int n = 1; n <= list_length(found.operands); ++n) {
      columns = list_concat(columns, source_columns(*level, item_at<Node>(found.operands, n)));
    }
  }
  return columns;
}

}  // namespace idgen::pg
