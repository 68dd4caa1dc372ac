// The current database's row in pg_database.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

// The transaction that wrote it: the one that created the database, or that last altered it.
inline TransactionId database_row_xmin() {
  HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
  const TransactionId xmin = HeapTupleHeaderGetRawXmin(row->t_data);
  ReleaseSysCache(row);
  return xmin;
}

}  // namespace idgen::pg
