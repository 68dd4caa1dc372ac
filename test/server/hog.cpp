// A test module that uses up the server's spare shared memory, to the last byte.
#include "pg/server/headers.h"

extern "C" {
PG_MODULE_MAGIC;
}

IDGEN_FUNCTION(hog_shared_memory) {
  for (size_t size = size_t{1} << 30; size > 0; size /= 2) {
    while (ShmemAllocNoError(size) != nullptr) {
    }
  }
  PG_RETURN_VOID();
}
