// How sessions agree, with no lock, on where in shared memory a stream keeps its state.
//
// Sessions on older libraries do the same beside ours, so none of this can change.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/formats/layout.h"

namespace idgen {

// Leaves out the width of the time field: layouts that differ only there make the same IDs.
constexpr uint64_t stream_key(const Layout& layout, NodeId node) {
  const int64_t parts[] = {count(layout.timeline.epoch),
                           layout.timeline.tick.count(),
                           layout.max_node,
                           layout.max_sequence,
                           static_cast<int64_t>(node) << layout.node_shift,
                           layout.max_node == 0 ? 0 : layout.sequence_shift};
  uint64_t hash = 0;
  for (const int64_t part : parts) {
    hash = (hash ^ static_cast<uint64_t>(part)) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  }
  return hash;
}

// The first keys get a place each, and later ones share. An `owner` never leaves, so every session
// finds the same place for a key.
template <class Place, size_t Count>
Place& place_for(Place (&places)[Count], uint64_t key) {
  key |= uint64_t{1} << 63;
  for (Place& place : places) {
    uint64_t owner = place.owner.load();
    if (owner == 0 && place.owner.compare_exchange_strong(owner, key)) return place;
    if (owner == key) return place;
  }
  return places[key % Count];
}

}  // namespace idgen
