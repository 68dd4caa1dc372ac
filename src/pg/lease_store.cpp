#include "pg/lease_store.h"

#include <algorithm>

namespace idgen::pg {
namespace {

constexpr const char* kDumped = "idgen_lease";
constexpr const char* kOwn = "idgen_lease_own";

struct Sequence {
  Oid oid;
  Oid owner;
};

Sequence find_sequence(Oid schema, const char* name) {
  HeapTuple tuple = SearchSysCache2(RELNAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));
  if (!HeapTupleIsValid(tuple)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("sequence \"%s\" does not exist", name),
            errhint("It must keep its name and stay in the schema of the idgen extension."));
  }
  const auto* relation = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple));
  const Sequence sequence{relation->oid, relation->relowner};
  ReleaseSysCache(tuple);
  return sequence;
}

// Callers need no privilege on the sequence. If the call fails, the abort restores the user.
NullableDatum call_as_owner(PGFunction function, Sequence sequence, int64_t value) {
  Oid user = InvalidOid;
  int context = 0;
  GetUserIdAndSecContext(&user, &context);
  SetUserIdAndSecContext(sequence.owner, context | SECURITY_LOCAL_USERID_CHANGE);

  // DirectFunctionCall() would refuse a NULL result.
  LOCAL_FCINFO(call, 2);
  InitFunctionCallInfoData(*call, nullptr, 2, InvalidOid, nullptr, nullptr);
  call->args[0] = {ObjectIdGetDatum(sequence.oid), false};
  call->args[1] = {Int64GetDatum(value), false};
  const Datum result = function(call);

  SetUserIdAndSecContext(user, context);
  return {result, call->isnull};
}

UnixMs last_value(Sequence sequence) {
  const NullableDatum last = call_as_owner(pg_sequence_last_value, sequence, 0);
  return last.isnull ? UnixMs{} : std::clamp(unix_ms(DatumGetInt64(last.value)), UnixMs{}, kLastMs);
}

}  // namespace

UnixMs LeaseStore::read() const { return last_value(find_sequence(schema_, kDumped)); }

UnixMs LeaseStore::read_own() const { return last_value(find_sequence(schema_, kOwn)); }

void LeaseStore::write(UnixMs until) const {
  // Unlike nextval(), setval() leaves lastval() alone.
  for (const char* name : {kDumped, kOwn}) {
    call_as_owner(setval_oid, find_sequence(schema_, name), count(until));
  }
  // A commit would flush it too, but a client can see an ID long before that.
  XLogFlush(XactLastRecEnd);
}

}  // namespace idgen::pg
