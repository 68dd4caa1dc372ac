#include "pg/snowflake/inplace_row.h"

namespace idgen::pg {
namespace {

// The owner of a database can put relations of its own under our names. Writing one of another
// shape would corrupt memory.
bool has_cell_shape(Relation relation) {
  if (relation->rd_rel->relkind == RELKIND_SEQUENCE) return true;
  const Oid id = RelationGetRelid(relation);
  return relation->rd_rel->relkind == RELKIND_MATVIEW &&
         relation->rd_rel->relam == HEAP_TABLE_AM_OID && get_atttype(id, 1) == INT8OID &&
         get_atttype(id, 2) == INT8OID && get_atttype(id, 3) == BOOLOID;
}

// Null if the page has no row, or one with a NULL.
// NOLINTNEXTLINE(readability-non-const-parameter): the caller writes through the result
Form_pg_sequence_data row_in(Page page) {
  if (PageGetMaxOffsetNumber(page) < FirstOffsetNumber) return nullptr;
  ItemId item = PageGetItemId(page, FirstOffsetNumber);
  if (!ItemIdIsNormal(item)) return nullptr;
  auto* header = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
  if ((header->t_infomask & HEAP_HASNULL) != 0) return nullptr;
  return reinterpret_cast<Form_pg_sequence_data>(reinterpret_cast<char*>(header) + header->t_hoff);
}

}  // namespace

void Cell::open(Oid relation) {
  if (!OidIsValid(relation)) return;
  relation_ = relation_open(relation, NoLock);
  // A standby has no file for an unlogged relation.
  if (!RelationIsPermanent(relation_) && RecoveryInProgress()) return;
  if (!has_cell_shape(relation_) || RelationGetNumberOfBlocks(relation_) == 0) return;
  buffer_ = ReadBuffer(relation_, 0);
  // While we hold the pin, no vacuum can move the row.
  LockBuffer(buffer_, BUFFER_LOCK_SHARE);
  row_ = row_in(BufferGetPage(buffer_));
  LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
}

void Cell::close() {
  if (BufferIsValid(buffer_)) ReleaseBuffer(buffer_);
  if (relation_ != nullptr) relation_close(relation_, NoLock);
  *this = {};
}

Cell::Row Cell::read() const {
  if (is_empty()) return {};
  LockBuffer(buffer_, BUFFER_LOCK_SHARE);
  const Row row{row_->last_value, row_->log_cnt, row_->is_called};
  LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
  return row;
}

XLogRecPtr Cell::write(Row row, std::optional<int64_t> seen) const {
  if (is_empty()) elog(ERROR, "\"%s\" has no row", RelationGetRelationName(relation_));
  XLogRecPtr position = InvalidXLogRecPtr;
  LockBuffer(buffer_, BUFFER_LOCK_EXCLUSIVE);
  if (!seen || row_->last_value == *seen) {
    GenericXLogState* change = GenericXLogStart(relation_);
    // Not a delta, because nextval() changes a page without WAL. The page is almost empty.
    Form_pg_sequence_data draft =
        row_in(GenericXLogRegisterBuffer(change, buffer_, GENERIC_XLOG_FULL_IMAGE));
    draft->last_value = row.first;
    draft->log_cnt = row.second;
    draft->is_called = row.third;
    position = GenericXLogFinish(change);
  }
  LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
  return position;
}

void CellWatch::follow(const Cell& cell) {
  first_ = nullptr;
  if (cell.is_empty() || BufferIsLocal(cell.buffer_)) return;
  if (!OidIsValid(relation_)) {
    // A transaction that drops or rewrites the relation keeps the old page until it commits.
    CacheRegisterRelcacheCallback(
        [](Datum, Oid changed) {
          if (changed == relation_ || !OidIsValid(changed)) first_ = nullptr;
        },
        0);
  }
  relation_ = RelationGetRelid(cell.relation_);
  buffer_ = GetBufferDescriptor(cell.buffer_ - 1);
  tag_ = buffer_->tag;
  first_ = &cell.row_->last_value;
}

}  // namespace idgen::pg
