// Makes Snowflakes.
#include "core/snowflake.h"

#include "core/lease.h"
#include "pg/call_site.h"
#include "pg/cell.h"
#include "pg/clocks.h"
#include "pg/errors.h"
#include "pg/lease_store.h"
#include "pg/shared.h"
#include "pg/standby.h"

namespace idgen::pg {
namespace {

// Snowflakes are positive, so zero means none yet.
int64_t last_snowflake = 0;

struct Site {
  // Null until `stream` is open.
  const Renewal* renewal = nullptr;
  SnowflakeStream stream;
  LayoutCache layout;
};

[[noreturn, gnu::cold]] void refuse_to_write() {
  const char* const other_kinds = "idgen_uuidv7() and idgen_ulid() work here.";
  if (RecoveryInProgress()) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot execute idgen_snowflake() during recovery"),
            errhint("Make Snowflakes on the primary. %s", other_kinds));
  }
  if (XactReadOnly) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot execute idgen_snowflake() in a read-only transaction"),
            errhint("Use a read-write transaction. %s", other_kinds));
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
          errmsg("cannot execute idgen_snowflake() during a parallel operation"),
          errhint("Label the function that calls it PARALLEL UNSAFE. %s", other_kinds));
}

void open_stream(Site& site, NodeId node) {
  // Should a step fail, and the caller catch the error, the next call starts over.
  site.renewal = nullptr;
  site.stream = unwrap(SnowflakeStream::open(snowflake_state(), site.layout.layout(), node));
  site.renewal = &renewal_state();
}

bool is_open(const Site& site, NodeId node) {
  return site.renewal != nullptr && site.stream.node() == node;
}

// A restore's setval() sends no signal, so every call looks at the dumped sequence.
[[gnu::always_inline]] inline bool lease_is_untouched(const Site& site) {
  return CellWatch::shows(count(lease_of(site.stream.state())));
}

// A session whose commits wait for a standby uses only as much of the lease as the standby has.
[[gnu::always_inline]] inline UnixMs cap_for(const Site& site) {
  return standby_rule() == Standby::wait ? unix_ms(site.renewal->on_standby.load()) : kLastMs;
}

int64_t next_id(FunctionCallInfo fcinfo, const Site& site) {
  const SnowflakeStream& stream = site.stream;
  Now now = watched_now(stream.state().watch);
  for (;;) {
    auto id = stream.next(now, cap_for(site));
    if (id.error.fault == Fault::clock_lead) {
      // After a pause, a reading may be so stale that other sessions' IDs seem to lead it.
      now = watched_now(stream.state().watch);
      id = stream.next(now, cap_for(site));
    }
    if (id.ok() && site.renewal->is_due(now.time.ms())) {
      with_lease(fcinfo, [&](auto lease) { lease.renew_early(now.time.ms()); });
    }
    if (id.error.fault != Fault::past_horizon) return unwrap(id);

    const Millis wait = unwrap(with_lease(
        fcinfo, [&](auto lease) { return lease.cover(stream, now.time, standby_rule()); }));
    if (wait > Millis{0}) {
      wait_for(wait);
      now = watched_now(stream.state().watch);
    }
    CHECK_FOR_INTERRUPTS();
  }
}

// Right in every case.
[[gnu::noinline]] int64_t make_snowflake(FunctionCallInfo fcinfo, NodeId node) {
  auto& site = call_site<Site>(fcinfo);
  if (site.layout.update(fcinfo, 1) || !is_open(site, node)) open_stream(site, node);
  if (!lease_is_untouched(site)) {
    // More often than not, this session has only lost sight of the page.
    LeaseStore{fcinfo}.watch();
    if (!lease_is_untouched(site)) with_lease(fcinfo, [](auto lease) { lease.reconcile(); });
  }
  return next_id(fcinfo, site);
}

// Zero unless this call is like the last one from its site, in the same millisecond.
[[gnu::always_inline]] inline int64_t try_snowflake(const Site* site, NodeId node) {
  if (site == nullptr || !site->layout.is_constant() || !is_open(*site, node) ||
      !lease_is_untouched(*site)) {
    return 0;
  }
  const Now now = Clocks::now();
  const UnixMs wall = site->stream.state().watch.highest();
  return now.time.ms() == wall ? site->stream.try_next(wall, now.max_lead, cap_for(*site)) : 0;
}

}  // namespace

IDGEN_FUNCTION(idgen_snowflake) {
  // Most calls write nothing, but an error once a second would be worse than an error always.
  if (unlikely(XactReadOnly || IsInParallelMode())) refuse_to_write();

  const auto node = static_cast<NodeId>(PG_GETARG_INT32(0));
  const int64_t id = try_snowflake(static_cast<const Site*>(fcinfo->flinfo->fn_extra), node);
  last_snowflake = likely(id != 0) ? id : make_snowflake(fcinfo, node);
  PG_RETURN_INT64(last_snowflake);
}

IDGEN_FUNCTION(idgen_last_snowflake) {
  if (last_snowflake == 0) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("idgen_snowflake() has not yet been called in this session"));
  }
  PG_RETURN_INT64(last_snowflake);
}

}  // namespace idgen::pg
