#include "core/snowflake/node_map.h"

#include <set>

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  if (!accepted(Result<bool>{check_node_map(text)}, text)) return;
  // Two servers never get one node.
  std::set<NodeId> nodes;
  for (const char* host : {"db0", "db1", "db2", "db12", "db-1", "pod-3", "pod-99", "1", "7"}) {
    const auto found = find_node(text, {host, 5432 + static_cast<int64_t>(nodes.size() % 2)});
    if (!accepted(found, text)) {
      require(found.error.fault == Fault::second_pattern ||
              found.error.fault == Fault::past_pattern);
    } else if (found.value) {
      require(*found.value >= NodeId{0} && nodes.insert(*found.value).second);
    }
  }
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
