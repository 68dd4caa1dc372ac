// The argument is an oidvector: a hash of all the tables with their partitions, then the tables.
#include "pg/polling/polled_tables.h"

#include "core/polling/commit_history.h"
#include "pg/polling/snapshot_cache.h"

namespace idgen::pg {
namespace {

// From where the planner has them: it may not have heard yet of what the catalogs already show.
List* children_of(Oid table) {
  if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE) {
    return find_inheritance_children(table, NoLock);
  }
  Relation parent = try_relation_open(table, AccessShareLock);
  if (parent == nullptr) return NIL;
  const PartitionDescData* partitions = RelationGetPartitionDesc(parent, false);
  List* children = NIL;
  for (int n = 0; n < partitions->nparts; ++n)
    children = lappend_oid(children, partitions->oids[n]);
  relation_close(parent, AccessShareLock);
  return children;
}

List* append_tree(List* members, Oid table) {
  int n = list_length(members);
  for (members = lappend_oid(members, table); n < list_length(members); ++n) {
    members = list_concat(members, children_of(list_nth_oid(members, n)));
  }
  return members;
}

Oid hash_of(const List* members) {
  uint32 hash = 0;
  for (int n = 0; n < list_length(members); ++n) {
    hash = murmurhash32(hash ^ list_nth_oid(members, n));
  }
  return hash;
}

struct Found {
  List* tables = NIL;
  List* members = NIL;
};

bool find_tables(Node* node, void* context) {
  if (node == nullptr) return false;
  const auto again = tree_callback(find_tables);
  if (node->type == T_Query) {
    return query_tree_walker(reinterpret_cast<Query*>(node), again, context,
                             QTW_EXAMINE_RTES_BEFORE);
  }
  if (node->type != T_RangeTblEntry) return expression_tree_walker(node, again, context);
  const auto& entry = *reinterpret_cast<RangeTblEntry*>(node);
  auto& found = *static_cast<Found*>(context);
  if (entry.rtekind == RTE_RELATION && entry.relkind != RELKIND_VIEW &&
      !list_member_oid(found.members, entry.relid)) {
    found.tables = lappend_oid(found.tables, entry.relid);
    found.members = append_tree(found.members, entry.relid);
  }
  return false;
}

// The tables of the whole statement, so that its calls all hold back or none does.
Const* tables_argument(PlannerInfo* root) {
  List* levels = NIL;
  for (PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
    levels = lcons(level->parse, levels);
  }
  // The subqueries that are planned already are no longer in those.
  for (int n = 0; n < list_length(root->glob->subroots); ++n) {
    const auto* planned = static_cast<PlannerInfo*>(list_nth(root->glob->subroots, n));
    if (planned != nullptr) levels = lappend(levels, planned->parse);
  }
  Found found;
  find_tables(reinterpret_cast<Node*>(levels), &found);
  if (found.tables == NIL) return nullptr;
  // A change to any of them discards the plan, even if it has pruned that one.
  root->glob->relationOids = list_concat(root->glob->relationOids, found.members);

  oidvector* argument = buildoidvector(nullptr, 1 + list_length(found.tables));
  argument->values[0] = hash_of(found.members);
  for (int n = 1; n < argument->dim1; ++n) argument->values[n] = list_nth_oid(found.tables, n - 1);
  return makeConst(OIDVECTOROID, -1, InvalidOid, -1, PointerGetDatum(argument), false, false);
}

// A rewrite changes the table's row in pg_class. So do commands such as GRANT, which thus cost the
// poll that they overlap.
bool changed_since(Oid table, Snapshot snapshot) {
  HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
  if (!HeapTupleIsValid(row)) return true;
  const TransactionId xmin = HeapTupleHeaderGetXmin(row->t_data);
  ReleaseSysCache(row);
  // A cached row is never frozen, so after 2^31 transactions its xmin seems to be a future one.
  return !TransactionIdIsCurrentTransactionId(xmin) && XidInMVCCSnapshot(xmin, snapshot) &&
         TransactionIdPrecedes(xmin, ReadNextTransactionId());
}

// The statement has locked all that it reads by now, so nothing can be rewritten later.
bool have_changed(const oidvector& argument, Snapshot snapshot) {
  AcceptInvalidationMessages();
  List* members = NIL;
  for (int n = 1; n < argument.dim1; ++n) members = append_tree(members, argument.values[n]);
  if (hash_of(members) != argument.values[0]) {
    // The server keeps a plan if the change came while it was making it.
    ResetPlanCache();
    return true;
  }
  for (int n = 0; n < list_length(members); ++n) {
    if (changed_since(list_nth_oid(members, n), snapshot)) return true;
  }
  return false;
}

}  // namespace

UnixMs floor_of_tables(FunctionCallInfo fcinfo, int n, Snapshot snapshot) {
  if (PG_NARGS() <= n) return kNoFloor;
  const auto& argument = *reinterpret_cast<const oidvector*>(PG_GETARG_POINTER(n));
  return once_per_statement(snapshot, {Question::About::tables, argument.values[0]}, [&] {
    return have_changed(argument, snapshot) ? kUnknownFloor : kNoFloor;
  });
}

IDGEN_FUNCTION(idgen_poll_support) {
  auto* request = reinterpret_cast<SupportRequestSimplify*>(PG_GETARG_POINTER(0));
  if (request->type != T_SupportRequestSimplify || request->root == nullptr ||
      request->root->parse == nullptr ||
      list_length(request->fcall->args) != get_func_nargs(request->fcall->funcid)) {
    PG_RETURN_POINTER(nullptr);
  }
  Const* tables = tables_argument(request->root);
  if (tables == nullptr) PG_RETURN_POINTER(nullptr);
  auto* call = static_cast<FuncExpr*>(copyObjectImpl(request->fcall));
  call->args = lappend(call->args, tables);
  PG_RETURN_POINTER(call);
}

}  // namespace idgen::pg
