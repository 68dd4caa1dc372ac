// Where the extension's objects are.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

inline Oid extension_schema() {
  Relation extensions = relation_open(ExtensionRelationId, AccessShareLock);
  HeapTuple row = get_catalog_object_by_oid(extensions, Anum_pg_extension_oid,
                                            get_extension_oid("idgen", false));
  if (!HeapTupleIsValid(row)) elog(ERROR, "could not find the row of extension idgen");
  relation_close(extensions, AccessShareLock);
  return reinterpret_cast<Form_pg_extension>(GETSTRUCT(row))->extnamespace;
}

// InvalidOid if there is none. Under the catalog of 0.1.0, any role may have taken the name.
inline Oid find_internal_relation(const char* name) {
  const Oid relation = get_relname_relid(name, get_namespace_oid("idgen_internal", true));
  const bool ours = OidIsValid(relation) && getExtensionOfObject(RelationRelationId, relation) ==
                                                get_extension_oid("idgen", false);
  return ours ? relation : InvalidOid;
}

}  // namespace idgen::pg
