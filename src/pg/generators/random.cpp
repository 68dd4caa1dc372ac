#include "pg/generators/random.h"

#include "pg/server/headers.h"

namespace idgen::pg {

RandomPool<StrongRandom> random_pool;

void StrongRandom::fill(void* bytes, size_t size) {
  if (!pg_strong_random(bytes, size)) {
    ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
  }
}

}  // namespace idgen::pg
