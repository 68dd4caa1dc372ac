#include "pg/lease_store.h"

#include <algorithm>

namespace idgen::pg {

LeaseStore::LeaseStore(FunctionCallInfo fcinfo) {
  const Oid schema = get_func_namespace(fcinfo->flinfo->fn_oid);
  HeapTuple tuple =
      SearchSysCache2(RELNAMENSP, CStringGetDatum("idgen_lease"), ObjectIdGetDatum(schema));
  if (!HeapTupleIsValid(tuple)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("sequence \"idgen_lease\" does not exist"),
            errhint("It must keep its name and stay in the schema of the idgen extension."));
  }
  const auto* relation = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple));
  sequence_ = relation->oid;
  owner_ = relation->relowner;
  ReleaseSysCache(tuple);
}

// Callers need no privilege on the sequence. If the call fails, the abort restores the user.
NullableDatum LeaseStore::call_as_owner(PGFunction function, int64_t value) const {
  Oid user = InvalidOid;
  int context = 0;
  GetUserIdAndSecContext(&user, &context);
  SetUserIdAndSecContext(owner_, context | SECURITY_LOCAL_USERID_CHANGE);

  // DirectFunctionCall() would refuse a NULL result.
  LOCAL_FCINFO(call, 2);
  InitFunctionCallInfoData(*call, nullptr, 2, InvalidOid, nullptr, nullptr);
  call->args[0] = {ObjectIdGetDatum(sequence_), false};
  call->args[1] = {Int64GetDatum(value), false};
  const Datum result = function(call);

  SetUserIdAndSecContext(user, context);
  return {result, call->isnull};
}

UnixMs LeaseStore::read() const {
  const NullableDatum last = call_as_owner(pg_sequence_last_value, 0);
  return last.isnull ? UnixMs{} : std::clamp(unix_ms(DatumGetInt64(last.value)), UnixMs{}, kLastMs);
}

void LeaseStore::write(UnixMs until) const {
  // Unlike nextval(), setval() leaves lastval() alone.
  call_as_owner(setval_oid, count(until));
  // A commit would flush it too, but a client can see an ID long before that.
  XLogFlush(XactLastRecEnd);
}

}  // namespace idgen::pg
