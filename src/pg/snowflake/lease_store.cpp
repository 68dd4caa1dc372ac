#include "pg/snowflake/lease_store.h"

#include <algorithm>

#include "pg/server/datum.h"
#include "pg/server/errors.h"
#include "pg/server/extension.h"
#include "pg/snowflake/inplace_row.h"
#include "pg/snowflake/last_renewal.h"
#include "pg/snowflake/lease_table.h"

namespace idgen::pg {
namespace {

void unlock_all(const Oid* first, const Oid* last, LOCKMODE mode) {
  std::for_each(first, last, [&](Oid relation) {
    if (OidIsValid(relation)) UnlockRelationOid(relation, mode);
  });
}

// Takes all of the locks, or none. It gives a relation that is locked already, or InvalidOid.
Oid try_lock_all(const std::array<Oid, 4>& relations, LOCKMODE mode) {
  for (const Oid& relation : relations) {
    if (!OidIsValid(relation) || ConditionalLockRelationOid(relation, mode)) continue;
    unlock_all(relations.data(), &relation, mode);
    return relation;
  }
  return InvalidOid;
}

StoredLease read_lease_row(Oid table) {
  const auto row = read_inplace(table);
  return row ? StoredLease{to_lease(row->first), to_lease(row->second)} : StoredLease{};
}

UnixMs read_old_dump() {
  const Oid sequence = find_dumped_sequence();
  if (!OidIsValid(sequence)) return {};
  wait_for_lock(sequence, AccessShareLock);
  const UnixMs lease = read_dumped_sequence(sequence);
  UnlockRelationOid(sequence, AccessShareLock);
  return lease;
}

}  // namespace

XLogRecPtr write_lease_row(Oid table, const StoredLease& stored) {
  check_is_logged(table);
  return write_inplace(table, {to_timestamp(stored.until), to_timestamp(stored.clock)});
}

void warn_if_ahead(UnixMs lease) {
  const Millis lead = lease - Clocks::now().time.ms();
  if (lease == UnixMs{} || lead <= kMaxBorrow + kClockSkew) return;
  ereport(WARNING, errmsg("the restored Snowflake lease is ahead of this server's time"),
          errdetail("It leads by %s ms. New Snowflakes count up from it until that time comes.",
                    number(lead.count())),
          errhint("That is as it should be if this server's clock is behind. If the clock is "
                  "right, see idgen_reset_clock()."));
}

LeaseRelations LeaseRelations::find() {
  const Oid relation = find_internal_relation("lease");
  if (get_rel_relkind(relation) == RELKIND_RELATION) return {relation, {}, InvalidOid};
  return {InvalidOid, OldLease::find(relation), find_dumped_sequence()};
}

// Only a rewrite of the table must be kept out. The old relations can be replaced under weaker
// locks, so they take `old_mode`. This never waits for one relation while it holds another, because
// a script may lock them in any order.
void LeaseStore::lock_relations(LOCKMODE old_mode) {
  AcceptInvalidationMessages();
  for (bool skip_view = false;;) {
    const uint64 messages = SharedInvalidMessageCounter;
    const LeaseRelations found = LeaseRelations::find();
    relations_ = found;
    if (skip_view) relations_.old = {found.old.own_sequence, InvalidOid, true};
    mode_ = OidIsValid(found.table) ? AccessShareLock : old_mode;
    const Oid busy = try_lock_all(relations_.all(), mode_);
    if (!OidIsValid(busy)) {
      // The extension may have been updated or dropped before we got the locks.
      if (messages == SharedInvalidMessageCounter) break;
      if (LeaseRelations::find().all() == found.all()) break;
      unlock_relations();
    } else if (busy == found.old.view && lease_of(snowflake_state()) != UnixMs{}) {
      // A script that refreshes every view can hold it for minutes.
      skip_view = true;
    } else {
      wait_for_lock(busy, mode_);
      UnlockRelationOid(busy, mode_);
    }
  }
  if (!OidIsValid(relations_.table) &&
      !(OidIsValid(relations_.old.own_sequence) && OidIsValid(relations_.dumped_sequence))) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("could not find the Snowflake lease"),
            errhint("Each relation of the idgen extension must keep its name and its schema."));
  }
}

void LeaseStore::unlock_relations() {
  const auto all = relations_.all();
  unlock_all(all.data(), all.data() + all.size(), mode_);
}

void LeaseStore::lock() {
  lock_relations(RowExclusiveLock);
  lock_column(LeaseColumn::until);
  // Set before any write. Other sessions then wait for this transaction's lock on the relation.
  const auto all = relations_.all();
  if (std::any_of(all.begin(), all.end(),
                  [](Oid relation) { return OidIsValid(relation) && is_uncommitted(relation); })) {
    snowflake_state().uncommitted_by = GetCurrentTransactionId();
  }
}

void LeaseStore::unlock() {
  // We got the relation's lock, so any other transaction has ended, and the row is up to date now.
  std::atomic<uint32_t>& writer = snowflake_state().uncommitted_by;
  if (writer != InvalidTransactionId && !TransactionIdIsCurrentTransactionId(writer)) {
    XLogFlush(last_write_);
    writer = InvalidTransactionId;
  }
  unlock_column(LeaseColumn::until);
  unlock_relations();
  warn_if_ahead(from_old_dump_);
}

StoredLease LeaseStore::peek() {
  lock_relations(AccessShareLock);
  const StoredLease stored = read();
  unlock_relations();
  return stored;
}

StoredLease LeaseStore::read() {
  StoredLease stored =
      OidIsValid(relations_.table) ? read_lease_row(relations_.table) : relations_.old.read();
  if (stored.until == UnixMs{} && !relations_.old.view_is_busy) {
    stored.from_old_dump = read_old_dump();
  }
  from_old_dump_ = stored.from_old_dump;
  return stored;
}

uint64_t LeaseStore::write(const StoredLease& stored) {
  last_write_ = OidIsValid(relations_.table) ? write_lease_row(relations_.table, stored)
                                             : relations_.old.write(stored);
  return last_write_;
}

void LeaseStore::announce(UnixMs lease) const {
  write_last_renewal(Clocks::now().time.ms());
  // Before the update, dumps take the lease from this sequence, and old sessions expect it there.
  if (OidIsValid(relations_.dumped_sequence)) {
    write_inplace(relations_.dumped_sequence, {count(lease), 0});
  }
}

}  // namespace idgen::pg
