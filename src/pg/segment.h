// One segment of shared memory that lasts as long as the server, with no need for preloading.
#pragma once

#include <cstddef>

namespace idgen::pg {

enum class IfFull : bool { fail, give_null };

// Attaches for the rest of the session. The first caller's `init` runs before any other attaches.
void* attach_segment(size_t size, void (*init)(void*), IfFull if_full);

// For a preloaded module: makes sure that attach_segment() will find room.
void reserve_segment();

}  // namespace idgen::pg
