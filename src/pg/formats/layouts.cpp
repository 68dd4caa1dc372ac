// Snowflakes as values: their fields, and the list of presets.
#include <iterator>

#include "core/formats/layout.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

SnowflakeFields fields_arg(FunctionCallInfo fcinfo) {
  return unwrap(layout_arg(fcinfo, 1).decode(PG_GETARG_INT64(0)));
}

Datum preset_row(FunctionCallInfo fcinfo, const Preset& preset) {
  enum : uint8_t { kName, kEpoch, kTime, kNode, kSequence, kTick, kRate, kRunsOut, kColumns };
  const LayoutSpec& spec = preset.spec;
  const Layout layout{spec};
  Row<kColumns> row;
  row.set(kName, text_datum(preset.name));
  row.set(kEpoch, time_datum(spec.epoch));
  row.set(kTime, Int32GetDatum(spec.time_bits));
  row.set(kNode, Int32GetDatum(spec.node_bits));
  row.set(kSequence, Int32GetDatum(spec.sequence_bits));
  row.set(kTick, interval_datum(spec.tick));
  row.set(kRate, Int64GetDatum((layout.max_sequence + 1) * 1000 / spec.tick.count()));
  row.set(kRunsOut, time_datum(layout.timeline.end()));
  return row.datum(fcinfo);
}

}  // namespace

IDGEN_FUNCTION(idgen_snowflake_timestamp) { return time_datum(fields_arg(fcinfo).time); }

IDGEN_FUNCTION(idgen_snowflake_node) {
  PG_RETURN_INT32(static_cast<int32_t>(fields_arg(fcinfo).node));
}

IDGEN_FUNCTION(idgen_snowflake_sequence) { PG_RETURN_INT32(fields_arg(fcinfo).sequence); }

IDGEN_FUNCTION(idgen_snowflake_from) {
  const auto node = static_cast<NodeId>(PG_GETARG_INT32(1));
  PG_RETURN_INT64(
      unwrap(layout_arg(fcinfo, 3).encode(time_arg(fcinfo, 0), node, PG_GETARG_INT32(2))));
}

IDGEN_FUNCTION(idgen_snowflake_layouts) {
  if (SRF_IS_FIRSTCALL()) SRF_FIRSTCALL_INIT();
  FuncCallContext* calls = SRF_PERCALL_SETUP();
  if (calls->call_cntr == std::size(kPresets)) SRF_RETURN_DONE(calls);
  const Datum row = preset_row(fcinfo, kPresets[calls->call_cntr]);
  SRF_RETURN_NEXT(calls, row);
}

}  // namespace idgen::pg
