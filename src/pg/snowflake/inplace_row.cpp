#include "pg/snowflake/inplace_row.h"

#include <algorithm>

namespace idgen::pg {
namespace {

bool holds_64_bits(Oid relation, AttrNumber column) {
  const Oid type = get_atttype(relation, column);
  return type == INT8OID || type == TIMESTAMPTZOID;
}

// The database's owner can alter the relation. To write one of another shape would corrupt it.
Relation open_checked(Oid id) {
  Relation relation = relation_open(id, NoLock);
  if (relation->rd_tableam != GetHeapamTableAmRoutine() || !holds_64_bits(id, 1) ||
      !holds_64_bits(id, 2)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("\"%s\" of extension idgen has been altered", RelationGetRelationName(relation)),
            errhint("Give it back its columns and the access method heap."));
  }
  return relation;
}

// The tuple that `visit` gets lies in a buffer that the scan has pinned, so no vacuum can move it.
template <class Visit>
void for_each_row(Relation relation, Visit visit) {
  // A standby has no file for an unlogged relation.
  if (!RelationIsPermanent(relation) && RecoveryInProgress()) return;
  SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, SnapshotSelf, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) {
    if (!heap_attisnull(tuple, 1, nullptr) && !heap_attisnull(tuple, 2, nullptr)) visit(tuple);
  }
  systable_endscan(scan);
}

XLogRecPtr overwrite(Relation relation, HeapTuple tuple, InplaceRow row) {
  const Buffer buffer = ReadBuffer(relation, ItemPointerGetBlockNumber(&tuple->t_self));
  const ptrdiff_t offset = static_cast<const char*>(GETSTRUCT(tuple)) - BufferGetPage(buffer);
  LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
  GenericXLogState* change = GenericXLogStart(relation);
  // Not a delta, because nextval() and hint bits change a page without WAL. It is almost empty.
  char* columns = GenericXLogRegisterBuffer(change, buffer, GENERIC_XLOG_FULL_IMAGE) + offset;
  memcpy(columns, &row, sizeof(row));
  if (relation->rd_rel->relkind == RELKIND_SEQUENCE) {
    reinterpret_cast<Form_pg_sequence_data>(columns)->is_called = true;
  }
  const XLogRecPtr position = GenericXLogFinish(change);
  UnlockReleaseBuffer(buffer);
  return position;
}

// Frozen, so that it is as free of snapshots and rollbacks as a change in place.
void insert(Relation relation, InplaceRow row) {
  TupleDesc description = RelationGetDescr(relation);
  auto* values = static_cast<Datum*>(palloc0(description->natts * sizeof(Datum)));
  auto* nulls = static_cast<bool*>(palloc0(description->natts * sizeof(bool)));
  values[0] = Int64GetDatum(row.first);
  values[1] = Int64GetDatum(row.second);
  std::fill(nulls + 2, nulls + description->natts, true);
  heap_insert(relation, heap_form_tuple(description, values, nulls), GetCurrentCommandId(true),
              HEAP_INSERT_FROZEN | HEAP_INSERT_NO_LOGICAL, nullptr);
}

}  // namespace

std::optional<InplaceRow> read_inplace(Oid relation) {
  Relation opened = open_checked(relation);
  std::optional<InplaceRow> highest;
  for_each_row(opened, [&](HeapTuple tuple) {
    InplaceRow row{};
    memcpy(&row, GETSTRUCT(tuple), sizeof(row));
    if (!highest || row.first > highest->first) highest = row;
  });
  relation_close(opened, NoLock);
  return highest;
}

XLogRecPtr write_inplace(Oid relation, InplaceRow row) {
  Relation opened = open_checked(relation);
  std::optional<XLogRecPtr> position;
  for_each_row(opened, [&](HeapTuple tuple) { position = overwrite(opened, tuple, row); });
  if (!position) insert(opened, row);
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
