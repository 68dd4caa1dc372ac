// Reads IDs of any kind from text.
#include "core/formats/inspect.h"

#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

std::optional<UnixUs> time_of(std::string_view text) {
  const Input input{Syntax::any_id, text};
  return unwrap(pasted_time(unwrap(recognize(text), input)), input);
}

}  // namespace

IDGEN_FUNCTION(idgen_text_timestamp) {
  if (const auto time = time_of(text_arg(fcinfo, 0))) return time_datum(*time);
  PG_RETURN_NULL();
}

IDGEN_FUNCTION(idgen_text_within) {
  const auto time = time_of(text_arg(fcinfo, 0));
  const Period period = period_arg(fcinfo, 1);
  PG_RETURN_BOOL(time && period.first <= *time && *time <= period.last);
}

IDGEN_FUNCTION(idgen_inspect) {
  enum : uint8_t { kKind, kVersion, kCreatedAt, kNode, kSequence, kLayout, kUuid, kUlid, kColumns };
  constexpr std::string_view kKindNames[] = {"uuid",  "ulid", "typeid",  "snowflake",
                                             "ksuid", "xid",  "objectid"};

  const Input input{Syntax::any_id, text_arg(fcinfo, 0)};
  const PastedId id = unwrap(recognize(input.text), input);
  const Layout& layout = layout_arg(fcinfo, 1);

  Row<kColumns> row;
  row.set(kKind, text_datum(kKindNames[static_cast<int>(id.kind)]));
  if (id.kind == Kind::snowflake) {
    const SnowflakeFields fields = unwrap(layout.decode(id.number));
    row.set(kCreatedAt, time_datum(fields.time));
    row.set(kNode, Int32GetDatum(static_cast<int32_t>(fields.node)));
    row.set(kSequence, Int32GetDatum(fields.sequence));
    row.set(kLayout, text_datum(text_arg(fcinfo, 1)));
    return row.datum(fcinfo);
  }
  if (const auto time = unwrap(pasted_time(id))) row.set(kCreatedAt, time_datum(*time));
  if (!has_128_bits(id.kind)) return row.datum(fcinfo);
  if (const auto version = uuid_version(id.bits); version && id.kind != Kind::ulid) {
    row.set(kVersion, Int16GetDatum(static_cast<int16>(*version)));
  }
  row.set(kUuid, id_datum(id.bits));
  row.set(kUlid, id_datum(id.bits));
  return row.datum(fcinfo);
}

}  // namespace idgen::pg
