#include "pg/server/call_site.h"

#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

// Not get_fn_expr_arg_stable(): it also passes a PL/pgSQL variable, which changes between calls.
bool is_literal(FunctionCallInfo fcinfo, int n) {
  const Node* call = fcinfo->flinfo->fn_expr;
  if (call == nullptr || call->type != T_FuncExpr) return false;
  const List* arguments = reinterpret_cast<const FuncExpr*>(call)->args;
  return n < list_length(arguments) &&
         static_cast<const Node*>(list_nth(arguments, n))->type == T_Const;
}

}  // namespace

bool LayoutCache::compare(FunctionCallInfo fcinfo, int n) {
  const std::string_view text = text_arg(fcinfo, n);
  const bool changed = text.size() != size_ || memcmp(text.data(), text_, size_) != 0;
  if (changed) {
    layout_ = unwrap(parse_layout(text), {Syntax::layout, text});
    size_ = text.size();
    memcpy(text_, text.data(), size_);
  }
  constant_ = is_literal(fcinfo, n);
  return changed;
}

}  // namespace idgen::pg
