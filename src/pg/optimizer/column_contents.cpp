#include "pg/optimizer/column_contents.h"

#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

// Visits a catalog's rows about a table. `index` begins with the catalog's column `key`.
template <class Visit>
void scan(Oid catalog, Oid index, AttrNumber key, Oid table, Visit visit) {
  ScanKeyData condition;
  ScanKeyInit(&condition, key, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
  Relation relation = relation_open(catalog, AccessShareLock);
  SysScanDesc rows = systable_beginscan(relation, index, true, nullptr, 1, &condition);
  while (HeapTuple row = systable_getnext(rows)) visit(row, RelationGetDescr(relation));
  systable_endscan(rows);
  relation_close(relation, AccessShareLock);
}

Node* domain_default(Oid type) {
  HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  if (row == nullptr) return nullptr;
  Node* tree = stored_tree(TYPEOID, row, Anum_pg_type_typdefaultbin);
  ReleaseSysCache(row);
  return tree;
}

Node* own_default(Column column) {
  Node* tree = nullptr;
  scan(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid, column.table,
       [&](HeapTuple row, TupleDesc description) {
         if (reinterpret_cast<Form_pg_attrdef>(GETSTRUCT(row))->adnum != column.number) return;
         bool absent = false;
         const Datum stored = heap_getattr(row, Anum_pg_attrdef_adbin, description, &absent);
         if (!absent) tree = static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
       });
  return tree;
}

// With no lock, a referenced table may be gone by now. Then its column holds nothing.
Contents own_contents(PlannerInfo& root, Column column) {
  HeapTuple row = SearchSysCacheAttNum(column.table, column.number);
  if (row == nullptr) return {column};
  const auto& attribute = *reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
  const char* name = pstrdup(NameStr(attribute.attname));
  const bool identity = attribute.attidentity != '\0';
  const bool has_default = attribute.atthasdef;
  const Oid type = attribute.atttypid;
  ReleaseSysCache(row);
  const char* table = get_rel_name(column.table);
  if (table == nullptr) return {column};

  if (identity) return {column, table, name, {Maker::foreign, "an identity"}};
  if (!has_default) record_plan_type_dependency(&root, type);
  return {column, table, name, output_of(has_default ? own_default(column) : domain_default(type))};
}

const int16* key_columns(HeapTuple row, TupleDesc description, int field, int& count) {
  bool absent = false;
  ArrayType* array = DatumGetArrayTypeP(heap_getattr(row, field, description, &absent));
  count = ARR_DIMS(array)[0];
  return reinterpret_cast<const int16*>(ARR_DATA_PTR(array));
}

// Appends the keys that a column references. A constraint that has a parent only repeats it, for a
// partition of either table.
List* with_referenced_keys(List* columns, Column column) {
  scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
       column.table, [&](HeapTuple row, TupleDesc description) {
         const auto& constraint = *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row));
         if (constraint.contype != CONSTRAINT_FOREIGN || OidIsValid(constraint.conparentid)) return;
         int count = 0;
         const int16* from = key_columns(row, description, Anum_pg_constraint_conkey, count);
         const int16* to = key_columns(row, description, Anum_pg_constraint_confkey, count);
         for (int n = 0; n < count; ++n) {
           if (from[n] != column.number) continue;
           columns = lappend(columns, palloc_copy(Column{constraint.confrelid, to[n]}));
         }
       });
  return columns;
}

// Appends the column of a partition's parent, which has the foreign keys. It has the default too,
// where the partition was attached without one.
List* with_parent(List* columns, const Contents& contents) {
  if (!get_rel_relispartition(contents.column.table)) return columns;
  scan(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid,
       contents.column.table, [&](HeapTuple row, TupleDesc /*unused*/) {
         const Oid parent = reinterpret_cast<Form_pg_inherits>(GETSTRUCT(row))->inhparent;
         columns = lappend(columns, palloc_copy(Column{parent, get_attnum(parent, contents.name)}));
       });
  return columns;
}

bool has_column(const List* found, Column column) {
  for (int n = 1; n <= list_length(found); ++n) {
    const Column other = item_at<Contents>(found, n)->column;
    if (other.table == column.table && other.number == column.number) return true;
  }
  return false;
}

}  // namespace

List* contents_of(PlannerInfo& root, const List* columns) {
  List* found = NIL;
  List* queue = list_copy(columns);
  for (int n = 1; n <= list_length(queue); ++n) {
    CHECK_FOR_INTERRUPTS();
    const Column column = *item_at<Column>(queue, n);
    if (has_column(found, column)) continue;
    root.glob->relationOids = lappend_oid(root.glob->relationOids, column.table);
    Contents* contents = palloc_copy(own_contents(root, column));
    found = lappend(found, contents);
    if (contents->name != nullptr && contents->made.maker <= Maker::foreign) {
      queue = with_parent(with_referenced_keys(queue, column), *contents);
    }
  }
  return found;
}

}  // namespace idgen::pg
