// The operator's view of the generators, and the way back from a clock that jumped forward.
#include "core/generators/cluster.h"
#include "core/snowflake/lease.h"
#include "pg/generators/clocks.h"
#include "pg/generators/generators.h"
#include "pg/polling/uuid_state.h"
#include "pg/polling/watermark_store.h"
#include "pg/server/datum.h"
#include "pg/server/settings.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/lease_store.h"

namespace idgen::pg {

IDGEN_FUNCTION(idgen_status) {
  enum : uint8_t { kNode, kNodeSource, kOrdering, kClockLead, kLeaseUntil, kColumns };
  Row<kColumns> row;

  const NodeChoice choice = choose_node();
  if (choice.node) row.set(kNode, Int32GetDatum(static_cast<int32_t>(*choice.node)));
  if (choice.setting != nullptr) row.set(kNodeSource, text_datum(choice.setting));
  row.set(kOrdering, text_datum(ordering_name()));

  // Memory may not have taken up what is on disk yet.
  const SnowflakeState& state = snowflake_state();
  const StoredLease stored = LeaseStore{}.peek();
  const UnixMs in_memory = lease_of(state);
  const UnixMs start = start_point(stored, in_memory);
  const UnixMs lease = std::max(start, in_memory);
  if (lease > UnixMs{}) row.set(kLeaseUntil, time_datum(lease));

  const UnixMs snowflake = std::max(start, state.latest_time());
  // A standby's UUIDs follow no watermark.
  const Watermark* polled = RecoveryInProgress() ? nullptr : uuid_watermark();
  const UnixMs watermark = polled != nullptr ? polled->time.load() : UnixMs{};
  const UnixMs latest = std::max({snowflake, watermark, latest_stream_time()});
  row.set(kClockLead, interval_datum(std::max(latest - Clocks::now().time.ms(), Millis{0})));
  return row.datum(fcinfo);
}

IDGEN_FUNCTION(idgen_reset_clock) {
  if (!superuser()) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("must be superuser to call idgen_reset_clock()"));
  }
  // A standby's lease is its primary's.
  if (!RecoveryInProgress()) {
    PreventCommandIfReadOnly("idgen_reset_clock()");
    with_lease([](auto lease) { lease.reset(); });
    layout_watermarks().reset(Clocks::now().time.ms());
    old_poll_state().tick_end = UnixMs{};
    WatermarkStore store;
    uuid_watermark()->reset(Clocks::now().time.ms(), store);
  }
  ClusterState& cluster = *cluster_state();
  const UnixMs now = Clocks::now().time.ms();
  reset_cluster(cluster, now, Clocks::steady());
  PG_RETURN_VOID();
}

}  // namespace idgen::pg
