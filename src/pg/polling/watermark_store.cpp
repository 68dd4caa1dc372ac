#include "pg/polling/watermark_store.h"

#include "pg/polling/uuid_state.h"
#include "pg/snowflake/inplace_row.h"
#include "pg/snowflake/lease_table.h"

namespace idgen::pg {
namespace {

constexpr InplaceColumns kPolled{3, 1};

}  // namespace

void WatermarkStore::lock() {
  // The extension may be dropped while we wait.
  for (table_ = find_lease_table(); OidIsValid(table_); table_ = find_lease_table()) {
    wait_for_lock(table_, AccessShareLock);
    if (get_rel_relkind(table_) == RELKIND_RELATION) break;
    UnlockRelationOid(table_, AccessShareLock);
  }
  lock_column(LeaseColumn::polled);
}

void WatermarkStore::unlock() const {
  unlock_column(LeaseColumn::polled);
  if (OidIsValid(table_)) UnlockRelationOid(table_, AccessShareLock);
}

StoredLease WatermarkStore::read() const {
  const auto row = OidIsValid(table_) ? read_inplace(table_, kPolled) : std::nullopt;
  return {row ? to_lease(row->first) : UnixMs{}};
}

uint64_t WatermarkStore::write(const StoredLease& stored) {
  if (!OidIsValid(table_)) return InvalidXLogRecPtr;
  check_is_logged(table_);
  may_roll_back_ = is_uncommitted(table_);
  return write_inplace(table_, {to_timestamp(stored.until), 0}, kPolled);
}

void store_watermark(UnixMs time) {
  StoredWatermark& watermark = *uuid_watermark();
  WatermarkStore store;
  watermark.store(time, store, standby_rule());
  if (store.may_roll_back()) watermark.forget_stored();
}

}  // namespace idgen::pg
