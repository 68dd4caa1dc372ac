// The idgen.* settings.
#pragma once

#include <optional>

#include "core/formats/layout.h"
#include "core/result.h"
#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// An int, because the server writes it through an int pointer.
enum Ordering : int { kBackendOrdering, kClusterOrdering };

struct NodeChoice {
  const char* setting;  // null if neither is set
  std::optional<NodeId> node;
  // Why a map that lists this server gives it no node.
  Error obstacle{};
};

struct Settings {
  int ordering = kBackendOrdering;
  Millis max_lead = Millis::max();
  // What choose_node() last found, or -1 if it must look again.
  int32_t node = -1;
  // Goes up whenever the node may have changed. It is never zero.
  uint32_t node_version = 1;
};

[[gnu::visibility("hidden")]] extern Settings settings;

void define_settings();

const char* ordering_name();

// The node is empty if nothing is set, or if the map has none for this server.
NodeChoice choose_node();

// This server's node, or an error.
NodeId own_node();

// Whether idgen.node_map gives this node to this server, and so to no other.
bool is_mapped(NodeId node);

extern "C" Datum idgen_node_id(FunctionCallInfo fcinfo);

}  // namespace idgen::pg
