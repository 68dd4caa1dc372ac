#include "core/node_map.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto one = find_node(text, {"db1", 5432});
  const auto other = find_node(text, {"db2", 5433});
  require(accepted(one, text) == other.ok());
  // Two servers never get one node.
  require(!one.value || one.value != other.value);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
