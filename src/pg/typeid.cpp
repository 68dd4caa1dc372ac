// TypeIDs, which are kept as text.
#include "core/typeid.h"

#include "pg/datum.h"
#include "pg/errors.h"
#include "pg/generators.h"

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

}  // namespace idgen::pg
