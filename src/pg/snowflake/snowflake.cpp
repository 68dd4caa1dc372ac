// idgen_snowflake and idgen_last_snowflake. core/snowflake/stream.h has the algorithm.
#include "core/snowflake/lease.h"
#include "core/snowflake/stream.h"
#include "pg/generators/clocks.h"
#include "pg/polling/old_catalog.h"
#include "pg/polling/xact_tracking.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/lease_store.h"
#include "pg/snowflake/sync_standby.h"

namespace idgen::pg {
namespace {

// Snowflakes are positive, so zero means none yet.
int64_t last_snowflake = 0;

// A server's timeline changes only when it leaves recovery, which comes before any Snowflake.
Share share_for(NodeId node) {
  static int timelines = 0;
  if (is_mapped(node)) return Share::all;
  if (timelines == 0) timelines = list_length(readTimeLineHistory(current_timeline()));
  return share_of_timeline(timelines - 1);
}

// Where the IDs of one node and layout come from.
struct Source {
  // Zero until `stream` is open.
  uint32_t node_version = 0;
  const RenewalState* renewal = nullptr;
  SnowflakeStream stream;
  const Watermark* watermark = nullptr;
  IdSource bit = IdSource::none;

  [[nodiscard]] bool is_open() const { return node_version == settings.node_version; }
  [[nodiscard]] bool is_open(NodeId node) const { return is_open() && stream.node() == node; }

  void open(const Layout& layout, NodeId node) {
    // Should a step fail, and the caller catch the error, the next call starts over.
    node_version = 0;
    stream = unwrap(
        SnowflakeStream::open(snowflake_state(), server_slots(), layout, node, share_for(node)));
    const size_t place = layout_watermarks().add(stream);
    watermark = &layout_watermarks()[place];
    bit = snowflake_source(stream.counter_index(), place);
    renewal = &renewal_state();
    node_version = settings.node_version;
  }
};

// For a call with no arguments: this server's node, in the default layout.
Source default_source;

struct Site {
  Source source;
  LayoutCache layout;
};

// A new call site starts as a copy of this one, which is usually the same call in an earlier
// statement.
Site last_opened;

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

[[gnu::noinline]] void open_default_source() {
  default_source.open(Layout{kDefaultPreset.spec}, own_node());
}

[[gnu::noinline]] const Source& open_site(FunctionCallInfo fcinfo, NodeId node) {
  auto& site = call_site<Site>(fcinfo, last_opened);
  if (site.layout.update(fcinfo, 1) || !site.source.is_open(node)) {
    site.source.open(site.layout.layout(), node);
    last_opened = {site.source, site.layout.for_another_site()};
  }
  return site.source;
}

[[gnu::always_inline]] inline const Source& source_for(FunctionCallInfo fcinfo) {
  if (PG_NARGS() == 0) {
    if (unlikely(!default_source.is_open())) open_default_source();
    return default_source;
  }
  const NodeId node{PG_GETARG_INT32(0)};
  const auto* site = static_cast<const Site*>(fcinfo->flinfo->fn_extra);
  const bool ready = site != nullptr && site->layout.is_constant() && site->source.is_open(node);
  return ready ? site->source : open_site(fcinfo, node);
}

// Asked after an ID is taken, because another transaction may extend the lease at any moment.
[[gnu::always_inline]] inline bool lease_is_committed(const Source& source) {
  const TransactionId writer = source.stream.state().uncommitted_by;
  return likely(writer == InvalidTransactionId) || TransactionIdIsCurrentTransactionId(writer);
}

// A session whose commits wait for a standby uses only as much of the lease as the standby has.
[[gnu::always_inline]] inline UnixMs cap_for(const Source& source) {
  return standby_rule() == Standby::wait ? unix_ms(source.renewal->on_standby.load()) : kLastMs;
}

// Slow path: renews the lease. May wait.
[[gnu::noinline]] int64_t next_snowflake(const Source& source) {
  const SnowflakeStream& stream = source.stream;
  Clocks clocks;
  Now now = watched_now(stream.state().watch);
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    auto id = stream.next(now, clocks, cap_for(source));
    if (id.error.fault == Fault::clock_lead) {
      // After a pause, a reading may be so stale that other sessions' IDs seem to lead it.
      now = watched_now(stream.state().watch);
      id = stream.next(now, clocks, cap_for(source));
    }
    if (!lease_is_committed(source)) {
      with_lease([](auto lease) { lease.sync(); });
      now = watched_now(stream.state().watch);
      continue;
    }
    if (id.ok() && source.renewal->is_due(now.time.ms())) {
      with_lease([&](auto lease) { lease.renew_early(now.time.ms()); });
    }
    if (const Layout& layout = stream.layout(); id.ok() && layout.timeline.tick > Millis{1}) {
      tell_old_pollers(layout.timeline.start_of((id.value >> layout.time_shift) + 1));
    }
    if (id.error.fault != Fault::past_horizon) return unwrap(id);

    const Millis wait = unwrap(
        with_lease([&](auto lease) { return lease.renew(stream, now.time, standby_rule()); }));
    if (wait > Millis{0}) {
      wait_for(wait);
      now = watched_now(stream.state().watch);
    }
  }
}

// Fast path: takes no lock. Zero if the lease, the clock or another session needs attention.
[[gnu::always_inline]] inline int64_t try_snowflake(const Source& source) {
  const Now now = Clocks::now();
  ClockWatch& watch = source.stream.state().watch;
  UnixMs wall = watch.highest();
  if (unlikely(!now.time.is_in(wall))) {
    if (now.time.ms() < wall || source.renewal->is_due(now.time.ms())) return 0;
    wall = now.time.ms();
    watch.observe(wall);
  }
  const int64_t id = source.stream.try_next(wall, now.max_lead, cap_for(source));
  return lease_is_committed(source) ? id : 0;
}

[[gnu::always_inline]] inline int64_t make_snowflake(const Source& source) {
  const int64_t id = try_snowflake(source);
  return likely(id != 0) ? id : next_snowflake(source);
}

// Publishes the transaction's floor.
[[gnu::noinline]] int64_t first_of_transaction(const Source& source) {
  XactTracker& tracker = tracker_of(Family::snowflakes);
  if (unlikely(tracker.writer == nullptr)) claim_writer_slot(Family::snowflakes);
  return tracker.make_snowflake(source.stream, source.bit, *source.watermark,
                                [&] { return make_snowflake(source); });
}

}  // namespace

IDGEN_FUNCTION(idgen_snowflake) {
  // Most calls write nothing, but an error once a second would be worse than an error always.
  if (unlikely(XactReadOnly || IsInParallelMode())) refuse_to_write();

  const Source& source = source_for(fcinfo);
  const bool tracked = tracker_of(Family::snowflakes).covers(source.bit);
  last_snowflake = likely(tracked) ? make_snowflake(source) : first_of_transaction(source);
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
