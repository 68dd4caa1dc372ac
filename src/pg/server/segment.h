// Segments of shared memory that last as long as the server, with no need for preloading.
//
// After an upgrade, sessions on the old library and on the new one share a server. So the layout of
// a segment never changes once it is released. New state goes into a segment with the next version,
// and a library that does not know one never touches it. Version 1 is in first_segment.h, 2 and 3
// are in shared_state.cpp, and 4 is in polling/uuid_state.cpp.
#pragma once

#include <cstddef>
#include <cstdint>

namespace idgen::pg {

// A preloaded module reserves room for every version up to this one.
inline constexpr int kNewestSegment = 4;

struct Segment {
  int version;
  size_t size;
  // The first caller runs it, before any other attaches.
  void (*init)(void*);
};

enum class IfFull : bool { fail, give_null };

// Attaches for the rest of the session, so call it once for each version.
void* attach_segment(const Segment& segment, IfFull if_full);

// A segment in the main shared memory, under min_dynamic_shared_memory, may be less well aligned.
template <class Start>
Start* start_of(void* segment) {
  const size_t gap = -reinterpret_cast<uintptr_t>(segment) % alignof(Start);
  return reinterpret_cast<Start*>(static_cast<char*>(segment) + gap);
}

// For a preloaded module: makes sure that attach_segment() will find room.
void reserve_segments();

}  // namespace idgen::pg
