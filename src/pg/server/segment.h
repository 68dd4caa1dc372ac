// Segments of shared memory that last as long as the server, with no need for preloading.
//
// After an upgrade, sessions on the old library and on the new one share a server. So the layout of
// a segment never changes once it is released. New state goes into a segment with the next version,
// and a library that does not know one never touches it. Version 1 is in first_segment.h, 2 and 3
// are in shared_state.cpp, and 4 is in polling/uuid_state.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace idgen::pg {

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

using AllSegments = std::array<Segment, 4>;

// For a preloaded module, whose sessions all have one library. It puts the segments into the main
// shared memory, where a session finds them with no work. The sizes are known only later.
void reserve_segments(AllSegments (*describe)());

}  // namespace idgen::pg
