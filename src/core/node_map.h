// Picks a server's node from a list such as "db1=1, db2=2, db2:5433=3".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/layout.h"
#include "core/result.h"
#include "core/text.h"

namespace idgen {

// Entries are compared in pairs, so the limit also bounds the time that a map takes to check.
inline constexpr size_t kMaxNodeMapText = 8192;

struct ServerAddress {
  std::string_view host;
  int64_t port;  // 0 in an entry: any port
};

namespace node_map {

struct Entry {
  ServerAddress server;
  NodeId node;
};

constexpr Result<Entry> parse_entry(std::string_view text) {
  const Split sides = split(text, '=');
  const Split address = split(sides.before, ':');
  const auto in_host = [](char c) { return is_alnum(c) || c == '-' || c == '.' || c == '_'; };
  const int64_t port = parse_number(address.after, UINT16_MAX).value_or(0);
  const auto node = parse_number(sides.after, INT32_MAX);
  if (address.before.empty() || !first_not(address.before, in_host).empty() ||
      (address.found && port == 0) || !node) {
    return Error{Fault::bad_entry, text};
  }
  return Entry{{address.before, port}, static_cast<NodeId>(*node)};
}

// `earlier` is the start of the map, up to the entry `text`.
[[nodiscard]] constexpr Error check_distinct(std::string_view earlier, std::string_view text,
                                             Entry entry) {
  for (Split items = split(earlier, ','); items.found; items = split(items.after, ',')) {
    const Entry other = parse_entry(items.before).value;
    if (other.server.port == entry.server.port &&
        equal_any_case(other.server.host, entry.server.host)) {
      return {Fault::repeated_server, text};
    }
    if (other.node == entry.node) return {Fault::repeated_node, text};
  }
  return {};
}

}  // namespace node_map

// Checks the whole map, then gives the node of the entry for this host and port, or else of the
// entry for this host alone. Names match whole: were "db" to match "db.east" and "db.west", two
// servers would share a node.
constexpr Result<std::optional<NodeId>> find_node(std::string_view map, ServerAddress server) {
  if (map.size() > kMaxNodeMapText) return size_error(Fault::too_long, map, kMaxNodeMapText);
  std::optional<NodeId> node;
  for (Split items{{}, map, true}; items.found;) {
    items = split(items.after, ',');
    const auto entry = node_map::parse_entry(items.before);
    if (!entry.ok()) return entry.error;
    const auto earlier = slice(map, 0, static_cast<size_t>(items.before.data() - map.data()));
    if (const Error error = node_map::check_distinct(earlier, items.before, entry.value)) {
      return error;
    }
    const ServerAddress& listed = entry.value.server;
    if (equal_any_case(listed.host, server.host) &&
        (listed.port == server.port || (listed.port == 0 && !node))) {
      node = std::optional<NodeId>{entry.value.node};
    }
  }
  return node;
}

}  // namespace idgen
