// A test module that acts as a server would that left a count in a statement's snapshot.
#include "pg/server/headers.h"

extern "C" {
PG_MODULE_MAGIC;
}

IDGEN_FUNCTION(dirty_snapshot) {
  GetActiveSnapshot()->snapXactCompletionCount = PG_GETARG_INT64(0);
  PG_RETURN_VOID();
}
