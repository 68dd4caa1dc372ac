#include "pg/snowflake/inplace_row.h"

#include <algorithm>

#include "pg/server/datum.h"

namespace idgen::pg {
namespace {

int last_of(InplaceColumns columns) { return columns.first + columns.count - 1; }
size_t offset_of(InplaceColumns columns) { return (columns.first - 1) * sizeof(int64_t); }
size_t size_of(InplaceColumns columns) { return columns.count * sizeof(int64_t); }

bool hold_64_bits(TupleDesc description, int columns) {
  for (int n = 0; n < columns; ++n) {
    const Oid type = n < description->natts ? TupleDescAttr(description, n)->atttypid : InvalidOid;
    if (type != INT8OID && type != TIMESTAMPTZOID) return false;
  }
  return true;
}

// The database's owner can alter the relation. To write one of another shape would corrupt it.
Relation open_checked(Oid id, InplaceColumns columns) {
  Relation relation = relation_open(id, NoLock);
  if (relation->rd_tableam != GetHeapamTableAmRoutine() ||
      !hold_64_bits(RelationGetDescr(relation), last_of(columns))) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("\"%s\" of extension idgen has been altered", RelationGetRelationName(relation)),
            errhint("Give it back its columns and the access method heap."));
  }
  return relation;
}

// The tuple that `visit` gets lies in a buffer that the scan has pinned, so no vacuum can move it.
template <class Visit>
void for_each_row(Relation relation, InplaceColumns columns, Visit visit) {
  // A standby has no file for an unlogged relation.
  if (!RelationIsPermanent(relation) && RecoveryInProgress()) return;
  SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, SnapshotSelf, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) {
    int present = 0;
    while (present < last_of(columns) && !heap_attisnull(tuple, present + 1, nullptr)) ++present;
    if (present == last_of(columns)) visit(tuple);
  }
  systable_endscan(scan);
}

XLogRecPtr overwrite(Relation relation, HeapTuple tuple, InplaceRow row, InplaceColumns columns) {
  const Buffer buffer = ReadBuffer(relation, ItemPointerGetBlockNumber(&tuple->t_self));
  const ptrdiff_t offset = static_cast<const char*>(GETSTRUCT(tuple)) - BufferGetPage(buffer);
  LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
  GenericXLogState* change = GenericXLogStart(relation);
  // Not a delta, because nextval() and hint bits change a page without WAL. It is almost empty.
  char* data = GenericXLogRegisterBuffer(change, buffer, GENERIC_XLOG_FULL_IMAGE) + offset;
  memcpy(data + offset_of(columns), &row, size_of(columns));
  if (relation->rd_rel->relkind == RELKIND_SEQUENCE) {
    reinterpret_cast<Form_pg_sequence_data>(data)->is_called = true;
  }
  const XLogRecPtr position = GenericXLogFinish(change);
  UnlockReleaseBuffer(buffer);
  return position;
}

// Frozen, so that it is as free of snapshots and rollbacks as a change in place. Any other time in
// the row is 1970.
void insert(Relation relation, InplaceRow row, InplaceColumns columns) {
  TupleDesc description = RelationGetDescr(relation);
  auto* values = static_cast<Datum*>(palloc0(description->natts * sizeof(Datum)));
  auto* nulls = static_cast<bool*>(palloc0(description->natts * sizeof(bool)));
  for (int n = 0; n < description->natts; ++n) {
    values[n] = time_datum(UnixMs{});
    nulls[n] = !hold_64_bits(description, n + 1);
  }
  values[columns.first - 1] = Int64GetDatum(row.first);
  if (columns.count > 1) values[columns.first] = Int64GetDatum(row.second);
  heap_insert(relation, heap_form_tuple(description, values, nulls), GetCurrentCommandId(true),
              HEAP_INSERT_FROZEN | HEAP_INSERT_NO_LOGICAL, nullptr);
}

}  // namespace

std::optional<InplaceRow> read_inplace(Oid relation, InplaceColumns columns) {
  Relation opened = open_checked(relation, columns);
  std::optional<InplaceRow> highest;
  for_each_row(opened, columns, [&](HeapTuple tuple) {
    InplaceRow row{};
    memcpy(&row, static_cast<const char*>(GETSTRUCT(tuple)) + offset_of(columns), size_of(columns));
    if (!highest || row.first > highest->first) highest = row;
  });
  relation_close(opened, NoLock);
  return highest;
}

XLogRecPtr write_inplace(Oid relation, InplaceRow row, InplaceColumns columns) {
  Relation opened = open_checked(relation, columns);
  std::optional<XLogRecPtr> position;
  for_each_row(opened, columns,
               [&](HeapTuple tuple) { position = overwrite(opened, tuple, row, columns); });
  if (!position) insert(opened, row, columns);
  relation_close(opened, NoLock);
  return position.value_or(XactLastRecEnd);
}

bool is_uncommitted(Oid relation) {
  Relation opened = relation_open(relation, NoLock);
  const bool uncommitted = has_new_storage(opened);
  relation_close(opened, NoLock);
  return uncommitted;
}

}  // namespace idgen::pg
