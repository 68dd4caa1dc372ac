// TypeIDs, which are kept as text.
#include "core/formats/typeid.h"

#include "pg/generators/generators.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

Datum typeid_datum(TypeId id) {
  char text[kMaxTypeId];
  const size_t size = unwrap(write_typeid(id, text), {Syntax::type_id_prefix, id.prefix});
  return text_datum({text, size});
}

TypeId typeid_arg(FunctionCallInfo fcinfo) {
  const std::string_view text = text_arg(fcinfo, 0);
  return unwrap(parse_typeid(text), {Syntax::type_id, text});
}

}  // namespace

IDGEN_FUNCTION(idgen_typeid) { return typeid_datum({text_arg(fcinfo, 0), next_uuidv7()}); }
IDGEN_FUNCTION(idgen_typeid_of) { return typeid_datum({text_arg(fcinfo, 0), id_arg(fcinfo, 1)}); }
IDGEN_FUNCTION(idgen_typeid_uuid) { return id_datum(typeid_arg(fcinfo).uuid); }
IDGEN_FUNCTION(idgen_typeid_prefix) { return text_datum(typeid_arg(fcinfo).prefix); }

IDGEN_FUNCTION(idgen_typeid_uuid_of_type) {
  const TypeId id = typeid_arg(fcinfo);
  const std::string_view wanted = text_arg(fcinfo, 1);
  if (id.prefix == wanted) return id_datum(id.uuid);
  ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
          errmsg("invalid TypeID: %s", quoted(text_arg(fcinfo, 0))),
          errdetail("Expected the prefix %s, but found %s.", quoted(wanted), quoted(id.prefix)));
}

IDGEN_FUNCTION(idgen_typeid_is_valid) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const auto id = parse_typeid(text_arg(fcinfo, 0));
  PG_RETURN_BOOL(id.ok() && (PG_ARGISNULL(1) || id.value.prefix == text_arg(fcinfo, 1)));
}

}  // namespace idgen::pg
