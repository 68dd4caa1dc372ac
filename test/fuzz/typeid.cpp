#include "core/formats/typeid.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto id = parse_typeid(text);
  if (!accepted(id, text)) return;
  // A TypeID has one spelling.
  char written[kMaxTypeId];
  require(std::string_view{written, write_typeid(id.value, written).value} == text);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
