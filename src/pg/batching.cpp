#include "pg/batching.h"

namespace idgen::pg {
namespace {

// COPY plans its defaults in a memory context of this name, which lasts as long as the COPY does.
// Whatever it runs later, such as a trigger, has another context.
bool copy_is_planning() { return strcmp(CurrentMemoryContext->name, "COPY") == 0; }

Const* pointer_to(void* target) {
  return makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum), PointerGetDatum(target), false,
                   true);
}

// COALESCE(CURRENT_TIMESTAMP, nextval()), which never reaches its second part. An expression that
// holds this is volatile by every test but COPY's, so the server can never run a stand-in once for
// several rows, or twice for one, as it would by inlining a SQL function that repeats its argument.
CoalesceExpr* volatile_except_to_copy() {
  SQLValueFunction* never_null = makeNode(SQLValueFunction);
  never_null->op = SVFOP_CURRENT_TIMESTAMP;
  never_null->typmod = -1;
  NextValueExpr* nextval = makeNode(NextValueExpr);
  CoalesceExpr* mark = makeNode(CoalesceExpr);
  mark->coalescetype = never_null->type = nextval->typeId = TIMESTAMPTZOID;
  mark->args = lappend(lappend(NIL, never_null), nextval);
  return mark;
}

}  // namespace

FuncExpr* stand_in_for(const FuncExpr& call, Oid runner) {
  // A stand-in would hide a volatile argument from COPY.
  if (!copy_is_planning() || !anyone_may_execute(runner) ||
      contain_volatile_functions_not_nextval(reinterpret_cast<Node*>(call.args))) {
    return nullptr;
  }
  // The server prepares the real call as it always does, and so checks the right to execute it.
  auto* real = static_cast<Expr*>(copyObjectImpl(&call));
  fix_opfuncids(reinterpret_cast<Node*>(real));
  List* arguments = lappend(NIL, pointer_to(ExecInitExpr(real, nullptr)));
  arguments = lappend(arguments, pointer_to(CreateStandaloneExprContext()));
  arguments = lappend(arguments, volatile_except_to_copy());
  return makeFuncExpr(runner, call.funcresulttype, arguments, call.funccollid, InvalidOid,
                      COERCE_EXPLICIT_CALL);
}

Datum run_stand_in(FunctionCallInfo fcinfo) {
  return ExecEvalExpr(reinterpret_cast<ExprState*>(PG_GETARG_POINTER(0)),
                      reinterpret_cast<ExprContext*>(PG_GETARG_POINTER(1)), &fcinfo->isnull);
}

}  // namespace idgen::pg
