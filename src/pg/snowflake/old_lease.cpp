#include "pg/snowflake/old_lease.h"

#include <algorithm>

#include "core/generators/horizon.h"
#include "pg/generators/clocks.h"
#include "pg/server/extension.h"
#include "pg/snowflake/inplace_row.h"

namespace idgen::pg {
namespace {

Oid find_sequence(const char* name) {
  const Oid sequence = get_relname_relid(name, extension_schema());
  return get_rel_relkind(sequence) == RELKIND_SEQUENCE ? sequence : InvalidOid;
}

// Zero for a number that is no time, however far ahead the clock may have been.
UnixMs as_time(int64_t value) { return plausible_lease(unix_ms(value), kLastMs); }

std::optional<InplaceRow> row_of(Oid view) {
  return OidIsValid(view) ? read_inplace(view) : std::nullopt;
}

}  // namespace

Oid find_dumped_sequence() { return find_sequence("idgen_lease"); }

UnixMs read_dumped_sequence(Oid sequence) {
  const int64_t value = read_inplace(sequence).value_or(InplaceRow{}).first;
  return plausible_lease(unix_ms(value), Clocks::now().time.ms());
}

OldLease OldLease::find(Oid view) {
  return {find_sequence("idgen_lease_own"),
          get_rel_relkind(view) == RELKIND_MATVIEW ? view : InvalidOid};
}

// Beside a view, the sequence normally holds a small number, or whatever a script has left there. A
// lease that stands in for the view's has a copy in log_cnt. But pg_upgrade clears that, and 0.1.0
// writes none. So a value also counts if a long refresh or a wrong time zone can explain its lead.
StoredLease OldLease::read() const {
  constexpr std::chrono::hours kLongestLead{12};
  const InplaceRow own = read_inplace(own_sequence).value_or(InplaceRow{});
  const auto row = row_of(view);
  const StoredLease in_view =
      row ? StoredLease{as_time(row->first), as_time(row->second)} : StoredLease{};
  const UnixMs until = as_time(own.first);
  const bool counts = (!row && !view_is_busy) || own.second == own.first ||
                      until <= std::max(Clocks::now().time.ms(), in_view.until) + kLongestLead;
  return counts && until > in_view.until ? StoredLease{until, until - kMaxBorrow} : in_view;
}

XLogRecPtr OldLease::write(const StoredLease& stored) const {
  if (!row_of(view)) return write_inplace(own_sequence, {count(stored.until), count(stored.until)});
  write_inplace(view, {count(stored.until), count(stored.clock)});
  return write_inplace(own_sequence, {0, 0});
}

}  // namespace idgen::pg
