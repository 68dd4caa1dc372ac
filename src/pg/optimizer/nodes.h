// Helpers for the server's trees and lists.
#pragma once

#include <cstdint>

#include "pg/server/headers.h"

namespace idgen::pg {

// Null if the node is null, or of another type.
template <class T>
T* node_as(Node* node, NodeTag type) {
  return node != nullptr && node->type == type ? reinterpret_cast<T*>(node) : nullptr;
}

// Counts from 1. Null if there is none.
template <class T>
T* item_at(const List* list, int64_t place) {
  if (place < 1 || place > list_length(list)) return nullptr;
  return static_cast<T*>(list_nth(list, static_cast<int>(place - 1)));
}

// The tree in a column of a cached catalog row, or null.
inline Node* stored_tree(SysCacheIdentifier cache, HeapTuple row, AttrNumber column) {
  bool absent = false;
  const Datum stored = SysCacheGetAttr(cache, row, column, &absent);
  return absent ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(stored)));
}

// A copy that a List can point to.
template <class T>
T* palloc_copy(const T& value) {
  return &(*static_cast<T*>(palloc(sizeof(T))) = value);
}

}  // namespace idgen::pg
