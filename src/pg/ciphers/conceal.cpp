// Turns an ID into one of the same type that shows no time, and back.
#include "core/ciphers/cycle_walking.h"
#include "core/ciphers/uuidv47.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

Key key_arg(FunctionCallInfo fcinfo) {
  const auto key = read_key(text_arg(fcinfo, 1));
  if (unlikely(!key.ok())) fail_discreetly(key.error);
  return key.value;
}

template <Result<Id128> (*Convert)(Id128, Key)>
Datum convert_uuid(FunctionCallInfo fcinfo) {
  const auto id = Convert(id_arg(fcinfo, 0), key_arg(fcinfo));
  if (unlikely(!id.ok())) fail_discreetly(id.error);
  return id_datum(id.value);
}

// The key schedule costs as much as a pass of the cipher, so a call site keeps it.
struct KeyedSpeck {
  explicit KeyedSpeck(Key given) : key(given), speck(given) {}

  Key key;
  Speck64 speck;
};

template <Result<int64_t> (*Convert)(int64_t, const Speck64&)>
Datum convert_bigint(FunctionCallInfo fcinfo) {
  const Key key = key_arg(fcinfo);
  auto& site = call_site<KeyedSpeck>(fcinfo, key);
  if (unlikely(site.key.k0 != key.k0 || site.key.k1 != key.k1)) site = KeyedSpeck{key};
  const auto id = Convert(PG_GETARG_INT64(0), site.speck);
  if (unlikely(!id.ok())) fail_discreetly(id.error);
  PG_RETURN_INT64(id.value);
}

}  // namespace

IDGEN_FUNCTION(idgen_conceal_uuid) { return convert_uuid<conceal_uuid>(fcinfo); }
IDGEN_FUNCTION(idgen_reveal_uuid) { return convert_uuid<reveal_uuid>(fcinfo); }
IDGEN_FUNCTION(idgen_conceal_bigint) { return convert_bigint<conceal_bigint>(fcinfo); }
IDGEN_FUNCTION(idgen_reveal_bigint) { return convert_bigint<reveal_bigint>(fcinfo); }

}  // namespace idgen::pg
