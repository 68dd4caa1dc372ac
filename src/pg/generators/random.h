// This process's random bits.
#pragma once

#include "core/generators/random_pool.h"

namespace idgen::pg {

struct StrongRandom {
  static void fill(void* bytes, size_t size);
};

// Only SQL functions draw from it, and the postmaster runs none. So it is empty in every new
// backend and worker, even when the module is preloaded.
[[gnu::visibility("hidden")]] extern RandomPool<StrongRandom> random_pool;

}  // namespace idgen::pg
