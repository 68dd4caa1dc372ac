// The IDs that bound a time or a period.
#include "core/formats/timeline.h"
#include "core/formats/ulid.h"
#include "core/formats/uuid.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"

namespace idgen::pg {
namespace {

template <class Format>
Datum id_at(FunctionCallInfo fcinfo, End end) {
  return id_datum(bound_at(Format{}, time_arg(fcinfo, 0), end));
}

template <class Format>
Datum id_within(FunctionCallInfo fcinfo, End end) {
  return id_datum(bound_within(Format{}, period_arg(fcinfo, 0), end));
}

Datum snowflake_at(FunctionCallInfo fcinfo, End end) {
  PG_RETURN_INT64(bound_at(layout_arg(fcinfo, 1), time_arg(fcinfo, 0), end));
}

Datum snowflake_within(FunctionCallInfo fcinfo, End end) {
  PG_RETURN_INT64(bound_within(layout_arg(fcinfo, 1), period_arg(fcinfo, 0), end));
}

}  // namespace

IDGEN_FUNCTION(idgen_uuidv7_min) { return id_at<V7Format>(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_uuidv7_max) { return id_at<V7Format>(fcinfo, End::last); }
IDGEN_FUNCTION(idgen_ulid_min) { return id_at<UlidFormat>(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_ulid_max) { return id_at<UlidFormat>(fcinfo, End::last); }
IDGEN_FUNCTION(idgen_snowflake_min) { return snowflake_at(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_snowflake_max) { return snowflake_at(fcinfo, End::last); }

IDGEN_FUNCTION(idgen_uuidv7_first) { return id_within<V7Format>(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_uuidv7_last) { return id_within<V7Format>(fcinfo, End::last); }
IDGEN_FUNCTION(idgen_ulid_first) { return id_within<UlidFormat>(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_ulid_last) { return id_within<UlidFormat>(fcinfo, End::last); }
IDGEN_FUNCTION(idgen_snowflake_first) { return snowflake_within(fcinfo, End::first); }
IDGEN_FUNCTION(idgen_snowflake_last) { return snowflake_within(fcinfo, End::last); }

IDGEN_FUNCTION(idgen_is_uuidv7) { PG_RETURN_BOOL(uuid_version(id_arg(fcinfo, 0)) == 7); }

}  // namespace idgen::pg
