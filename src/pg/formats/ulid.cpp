// The ulid type. It is stored as a uuid is, and borrows uuid's comparisons, hashes and binary I/O.
#include "core/formats/ulid.h"

#include "pg/generators/random.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {

IDGEN_FUNCTION(idgen_ulid_in) {
  const std::string_view text = PG_GETARG_CSTRING(0);
  const auto id = parse_ulid(text);
  if (likely(id.ok())) return id_datum(id.value);
  report(id.error, {Syntax::ulid, text}, fcinfo->context);
  PG_RETURN_NULL();
}

IDGEN_FUNCTION(idgen_ulid_out) {
  auto* text = static_cast<char*>(palloc(kBase32Digits + 1));
  write_base32(id_arg(fcinfo, 0), kUpperAlphabet, text);
  text[kBase32Digits] = '\0';
  PG_RETURN_CSTRING(text);
}

IDGEN_FUNCTION(idgen_ulid_from_bytes) {
  const std::string_view bytes = text_arg(fcinfo, 0);
  if (bytes.size() != kIdBytes) {
    ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
            errmsg("invalid input length for type ulid"),
            errdetail("Expected %zu bytes, but found %zu.", kIdBytes, bytes.size()));
  }
  return id_datum(load_id(reinterpret_cast<const unsigned char*>(bytes.data())));
}

IDGEN_FUNCTION(idgen_ulid_smaller) {
  return PG_GETARG_DATUM(id_arg(fcinfo, 1) < id_arg(fcinfo, 0) ? 1 : 0);
}

IDGEN_FUNCTION(idgen_ulid_larger) {
  return PG_GETARG_DATUM(id_arg(fcinfo, 0) < id_arg(fcinfo, 1) ? 1 : 0);
}

IDGEN_FUNCTION(idgen_ulid_at) {
  return id_datum(unwrap(ulid_at(time_arg(fcinfo, 0), {random_pool.next(), random_pool.next()})));
}

IDGEN_FUNCTION(idgen_ulid_timestamp) { return time_datum(ulid_time(id_arg(fcinfo, 0))); }

}  // namespace idgen::pg
