// Picks a server's node from a list such as "db1=1, db2=2, db2:5433=3, pod-*=100".
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/formats/layout.h"
#include "core/formats/text.h"
#include "core/result.h"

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
  std::string_view text;

  [[nodiscard]] constexpr bool is_pattern() const { return server.host.find('*') != kNotFound; }
};

constexpr Result<Entry> parse_entry(std::string_view text) {
  const Split sides = split(text, '=');
  const Split address = split(sides.before, ':');
  const Split around = split(address.before, '*');
  const auto in_host = [](char c) { return is_alnum(c) || c == '-' || c == '.' || c == '_'; };
  const auto in_pattern = [&](char c) { return c == '*' || in_host(c); };
  const int64_t port = parse_number(address.after, UINT16_MAX).value_or(0);
  const auto node = parse_number(sides.after, INT32_MAX);
  if (address.before.empty() || !first_not(address.before, in_pattern).empty() ||
      !first_not(around.after, in_host).empty() || (address.found && port == 0) || !node) {
    return Error{Fault::bad_entry, text};
  }
  return Entry{{address.before, port}, static_cast<NodeId>(*node), text};
}

// Calls `visit` for each entry, up to the first error of either.
template <class Visit>
[[nodiscard]] constexpr Error for_each_entry(std::string_view map, Visit visit) {
  for (Split items{{}, map, true}; items.found;) {
    items = split(items.after, ',');
    const auto entry = parse_entry(items.before);
    if (const Error error = entry.ok() ? visit(entry.value) : entry.error) return error;
  }
  return {};
}

// The digits that the star stands for. Empty if the host does not match.
constexpr std::string_view number_in(std::string_view host, std::string_view pattern) {
  const Split around = split(pattern, '*');
  const bool matches = eat_prefix(host, around.before) && eat_suffix(host, around.after) &&
                       first_not(host, is_digit).empty();
  return matches ? host : std::string_view{};
}

// A pattern owns the nodes from its own up to the next higher entry's.
constexpr Result<NodeId> node_in_pattern(std::string_view map, Entry pattern,
                                         std::string_view host) {
  const auto first = static_cast<int64_t>(pattern.node);
  int64_t last = INT32_MAX;
  const Error unsound = for_each_entry(map, [&](Entry other) {
    if (other.node > pattern.node) last = std::min(last, static_cast<int64_t>(other.node) - 1);
    return Error{};
  });
  if (unsound) return unsound;
  const auto number = parse_number(number_in(host, pattern.server.host), last - first);
  if (!number) return Error{Fault::past_pattern, pattern.text, 0, 0, last - first};
  return static_cast<NodeId>(first + *number);
}

}  // namespace node_map

// Whether the map is sound, whichever server reads it.
[[nodiscard]] constexpr Error check_node_map(std::string_view map) {
  using node_map::Entry;
  if (map.size() > kMaxNodeMapText) return size_error(Fault::too_long, map, kMaxNodeMapText);
  return node_map::for_each_entry(map, [&](Entry entry) {
    const auto end = static_cast<size_t>(entry.text.data() - map.data()) + entry.text.size();
    return node_map::for_each_entry(slice(map, 0, end), [&](Entry earlier) -> Error {
      if (earlier.text.data() == entry.text.data()) return {};
      if (earlier.server.port == entry.server.port &&
          equal_any_case(earlier.server.host, entry.server.host)) {
        return {Fault::repeated_server, entry.text};
      }
      return earlier.node == entry.node ? Error{Fault::repeated_node, entry.text} : Error{};
    });
  });
}

// The server's node in a sound map, if it is listed. An exact name wins over a pattern. Of two
// entries for one name or pattern, the one with the server's port wins. Names match whole: were
// "db" to match "db.east" and "db.west", two servers would share a node.
constexpr Result<std::optional<NodeId>> find_node(std::string_view map, ServerAddress server) {
  using node_map::Entry;
  Entry exact{};
  Entry pattern{};
  Error ambiguity;
  const Error unsound = node_map::for_each_entry(map, [&](Entry entry) {
    const ServerAddress listed = entry.server;
    const bool matches = entry.is_pattern() ? !node_map::number_in(server.host, listed.host).empty()
                                            : equal_any_case(listed.host, server.host);
    if (!matches || (listed.port != 0 && listed.port != server.port)) return Error{};
    Entry& best = entry.is_pattern() ? pattern : exact;
    if (!best.text.empty() && !equal_any_case(best.server.host, listed.host)) {
      ambiguity = {Fault::second_pattern, entry.text};
    }
    if (best.text.empty() || listed.port != 0) best = entry;
    return Error{};
  });
  if (unsound) return unsound;
  if (!exact.text.empty()) return std::optional{exact.node};
  if (pattern.text.empty()) return std::optional<NodeId>{};
  if (ambiguity) return ambiguity;
  const auto node = node_map::node_in_pattern(map, pattern, server.host);
  if (!node.ok()) return node.error;
  return std::optional{node.value};
}

}  // namespace idgen
