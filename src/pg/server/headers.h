// The server's headers, and every difference between its versions. Include this last: port.h
// redefines names that the standard headers use.
#pragma once

// clang-format off
extern "C" {
#include "postgres.h"

#include "access/genam.h"
#include "access/generic_xlog.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/relation.h"
#include "access/timeline.h"
#include "access/transam.h"
#include "access/twophase.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "commands/sequence.h"
#include "common/cryptohash.h"
#include "common/hashfn.h"
#include "fmgr.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"
#include "parser/parser.h"
#include "partitioning/partdesc.h"
#include "postmaster/autovacuum.h"
#include "postmaster/interrupt.h"
#include "postmaster/postmaster.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/bufmgr.h"
#include "storage/dsm.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/shmem.h"
#include "storage/sinval.h"
#include "storage/spin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/rangetypes.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#endif
}
// clang-format on

#if PG_VERSION_NUM < 140000
#error "idgen needs PostgreSQL 14 or later"
#endif

// Declares and opens a function that SQL can call.
#define IDGEN_FUNCTION(name) \
  extern "C" {               \
  PG_FUNCTION_INFO_V1(name); \
  }                          \
  extern "C" Datum name(PG_FUNCTION_ARGS)

// Before 16 no error is soft.
#if PG_VERSION_NUM < 160000
#define errsave(context, ...) ereport(ERROR, __VA_ARGS__)
#endif

namespace idgen::pg {

// Whether this transaction has created or rewritten the relation.
inline bool has_new_storage(Relation relation) {
#if PG_VERSION_NUM >= 160000
  const SubTransactionId rewritten_in = relation->rd_firstRelfilelocatorSubid;
#else
  const SubTransactionId rewritten_in = relation->rd_firstRelfilenodeSubid;
#endif
  return relation->rd_createSubid != InvalidSubTransactionId ||
         rewritten_in != InvalidSubTransactionId;
}

// Not for a standby.
inline TimeLineID current_timeline() {
#if PG_VERSION_NUM >= 150000
  return GetWALInsertionTimeLine();
#else
  // A session that began before a promotion learns of the new timeline here.
  (void)RecoveryInProgress();
  return ThisTimeLineID;
#endif
}

inline bool may_execute(Oid role, Oid function) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

// Before 16 the server declares these callbacks with no arguments.
template <class Result>
auto tree_callback(Result (*callback)(Node*, void*)) {
#if PG_VERSION_NUM >= 160000
  return callback;
#else
  return reinterpret_cast<Result (*)()>(reinterpret_cast<void (*)()>(callback));
#endif
}

// From 18, a Var of a grouped query refers to these, through an entry of their own.
inline const List* grouping_expressions([[maybe_unused]] const RangeTblEntry& entry) {
#if PG_VERSION_NUM >= 180000
  return entry.groupexprs;
#else
  return NIL;
#endif
}

inline void reserve_setting_prefix(const char* prefix) {
#if PG_VERSION_NUM >= 150000
  MarkGUCPrefixReserved(prefix);
#else
  EmitWarningsOnPlaceholders(prefix);
#endif
}

// Where the value that a session started with came from. This sees placeholders too.
inline GucSource setting_source(const char* name) {
#if PG_VERSION_NUM >= 160000
  const config_generic* setting = find_option(name, false, true, ERROR);
  return setting != nullptr ? setting->reset_source : PGC_S_DEFAULT;
#else
  for (int i = 0; i < GetNumConfigOptions(); ++i) {
    const config_generic* setting = get_guc_variables()[i];
    if (pg_strcasecmp(setting->name, name) == 0) return setting->reset_source;
  }
  return PGC_S_DEFAULT;
#endif
}

// MaxBackends, which 14 works out only after a preloaded module has asked for its memory.
inline int max_backends() {
#if PG_VERSION_NUM >= 150000
  return MaxBackends;
#else
  return MaxConnections + autovacuum_max_workers + 1 + max_worker_processes + max_wal_senders;
#endif
}

// Has `Request` called at the time when a preloaded module may ask for shared memory.
template <void (*Request)()>
void request_shared_memory() {
#if PG_VERSION_NUM >= 150000
  static shmem_request_hook_type previous;
  previous = shmem_request_hook;
  shmem_request_hook = [] {
    if (previous != nullptr) previous();
    Request();
  };
#else
  Request();
#endif
}

// From 17 the server finds a dynamic segment by its name. Before that this returns null.
inline void* registered_segment([[maybe_unused]] const char* name, [[maybe_unused]] size_t size,
                                [[maybe_unused]] void (*init)(void*)) {
#if PG_VERSION_NUM >= 190000
  bool found = false;
  const auto call = [](void* segment, void* function) {
    (*static_cast<decltype(init)*>(function))(segment);
  };
  return GetNamedDSMSegment(name, size, call, &found, &init);
#elif PG_VERSION_NUM >= 170000
  bool found = false;
  return GetNamedDSMSegment(name, size, init, &found);
#else
  return nullptr;
#endif
}

inline constexpr bool kHasSegmentRegistry = PG_VERSION_NUM >= 170000;

}  // namespace idgen::pg
