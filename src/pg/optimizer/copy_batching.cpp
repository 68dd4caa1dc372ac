#include "pg/optimizer/copy_batching.h"

#include "pg/server/call_site.h"

namespace idgen::pg {
namespace {

// A wrapper has the generator's arguments, and then its OID and a mark of volatility.
constexpr int kAddedArguments = 2;

// COPY plans its defaults in a memory context of this name. The name only keeps wrappers away from
// code that has no use for them, such as another extension's that prints an expression as SQL. It
// makes nothing safe: PostgreSQL 19 plans a domain's check here too, and keeps it after the COPY.
// So a wrapper holds no pointer, and is volatile to all but COPY.
bool copy_is_planning() { return strcmp(CurrentMemoryContext->name, "COPY") == 0; }

// COALESCE(CURRENT_TIMESTAMP, nextval()), which never reaches its second part. An expression that
// holds this is volatile by every test but COPY's, so the server can never run a wrapper once for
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

struct Generator {
  FmgrInfo function{};
  FunctionCallInfo call = nullptr;

  // The steps that the executor takes before it first calls a function. A wrapper that the server
  // has kept may run as another role than the one that planned it.
  [[gnu::noinline]] explicit Generator(FunctionCallInfo wrapper) {
    const auto count = static_cast<short>(wrapper->nargs - kAddedArguments);
    const Oid oid = DatumGetObjectId(wrapper->args[count].value);
    if (!may_execute(GetUserId(), oid)) {
      aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(oid));
    }
    InvokeFunctionExecuteHook(oid);

    MemoryContext memory = wrapper->flinfo->fn_mcxt;
    fmgr_info_cxt(oid, &function, memory);
    fmgr_info_set_expr(wrapper->flinfo->fn_expr, &function);
    call =
        static_cast<FunctionCallInfo>(MemoryContextAlloc(memory, SizeForFunctionCallInfo(count)));
    InitFunctionCallInfoData(*call, &function, count, wrapper->fncollation, nullptr, nullptr);
  }
};

Oid find_wrapper(Oid schema) {
  const Oid argument = INTERNALOID;
  return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("call_generator"),
                         PointerGetDatum(buildoidvector(&argument, 1)), ObjectIdGetDatum(schema));
}

}  // namespace

FuncExpr* stable_wrapper_for(const FuncExpr& call, Oid schema) {
  // The wrapper is STRICT, so its generator must be too.
  if (!copy_is_planning() || !func_strict(call.funcid)) return nullptr;
  const Oid wrapper = find_wrapper(schema);
  // Without the first right, the real call is refused before COPY reads a row.
  if (!may_execute(GetUserId(), call.funcid) || !OidIsValid(wrapper) ||
      !may_execute(GetUserId(), wrapper)) {
    return nullptr;
  }
  Const* generator =
      makeConst(OIDOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(call.funcid), false, true);
  List* arguments = lappend(lappend(list_copy(call.args), generator), volatile_except_to_copy());
  return makeFuncExpr(wrapper, call.funcresulttype, arguments, call.funccollid, call.inputcollid,
                      COERCE_EXPLICIT_CALL);
}

IDGEN_FUNCTION(idgen_call_generator) {
  FunctionCallInfo call = call_site<Generator>(fcinfo, fcinfo).call;
  for (int n = 0; n < call->nargs; ++n) call->args[n] = fcinfo->args[n];
  call->isnull = false;
  const Datum id = FunctionCallInvoke(call);
  fcinfo->isnull = call->isnull;
  return id;
}

}  // namespace idgen::pg
