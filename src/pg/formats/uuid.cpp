// The UUID functions that need no clock.
#include "core/formats/uuid.h"

#include "pg/generators/random.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

// RFC 9562 sections 5.3 and 5.5, and appendix B.2. The name is hashed as UTF-8, so that the ID is
// the same in every database and in other languages' libraries.
Datum name_based(FunctionCallInfo fcinfo, pg_cryptohash_type algorithm, uint64_t version) {
  std::string_view name = text_arg(fcinfo, 1);
  if (GetDatabaseEncoding() != PG_SQL_ASCII) {
    const char* utf8 = pg_server_to_any(name.data(), static_cast<int>(name.size()), PG_UTF8);
    if (utf8 != name.data()) name = utf8;
  }
  uint8 digest[32] = {};  // SHA-256 is the longest
  pg_cryptohash_ctx* hash = pg_cryptohash_create(algorithm);
  if (hash == nullptr || pg_cryptohash_init(hash) < 0 ||
      pg_cryptohash_update(hash, PG_GETARG_UUID_P(0)->data, UUID_LEN) < 0 ||
      pg_cryptohash_update(hash, reinterpret_cast<const uint8*>(name.data()), name.size()) < 0 ||
      pg_cryptohash_final(hash, digest, sizeof(digest)) < 0) {
    ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
            errmsg("could not compute the hash for a version %d UUID", static_cast<int>(version)),
            errhint("A server in FIPS mode may forbid MD5 and SHA-1."));
  }
  pg_cryptohash_free(hash);
  return id_datum(with_version(load_id(digest), version));
}

Datum converted(FunctionCallInfo fcinfo, Result<Id128> (*convert)(Id128)) {
  const auto id = convert(id_arg(fcinfo, 0));
  if (!id.ok()) {
    fail(id.error,
         {Syntax::none, DatumGetCString(DirectFunctionCall1(uuid_out, PG_GETARG_DATUM(0)))});
  }
  return id_datum(id.value);
}

}  // namespace

IDGEN_FUNCTION(idgen_uuidv4) {
  return id_datum(with_version({random_pool.next(), random_pool.next()}, 4));
}

IDGEN_FUNCTION(idgen_uuidv3) { return name_based(fcinfo, PG_MD5, 3); }
IDGEN_FUNCTION(idgen_uuidv5) { return name_based(fcinfo, PG_SHA1, 5); }
IDGEN_FUNCTION(idgen_uuidv8) { return name_based(fcinfo, PG_SHA256, 8); }

IDGEN_FUNCTION(idgen_uuid_namespace) {
  const std::string_view name = text_arg(fcinfo, 0);
  if (const auto id = uuid_namespace(name)) return id_datum(*id);
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("unknown UUID namespace %s", quoted(name)),
          errhint("The namespaces are dns, url, oid and x500."));
}

IDGEN_FUNCTION(idgen_uuidv1_to_v6) { return converted(fcinfo, v1_to_v6); }
IDGEN_FUNCTION(idgen_uuidv6_to_v1) { return converted(fcinfo, v6_to_v1); }

IDGEN_FUNCTION(idgen_uuidv7_at) {
  return id_datum(unwrap(v7_at(time_arg(fcinfo, 0), random_pool.next())));
}

IDGEN_FUNCTION(idgen_uuidv7_from) {
  return id_datum(unwrap(v7_from(time_arg(fcinfo, 0), PG_GETARG_INT64(1))));
}

IDGEN_FUNCTION(idgen_uuid_version) {
  if (const auto version = uuid_version(id_arg(fcinfo, 0))) {
    PG_RETURN_INT16(static_cast<int16>(*version));
  }
  PG_RETURN_NULL();
}

IDGEN_FUNCTION(idgen_uuid_timestamp) {
  const Id128 id = id_arg(fcinfo, 0);
  if (unlikely(!has_time(id))) PG_RETURN_NULL();
  return time_datum(uuid_time(id));
}

IDGEN_FUNCTION(idgen_timestamp_us) {
  const Id128 id = id_arg(fcinfo, 0);
  if (uuid_version(id) != 7) PG_RETURN_NULL();
  return time_datum(V7Format::exact_time(ordered_stamp(id)));
}

}  // namespace idgen::pg
