#include "core/formats/layout_parser.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto parsed = parse_layout(text);
  if (!accepted(parsed, text)) return;
  const Layout& layout = parsed.value;
  const int64_t last = layout.last_id(layout.timeline.last_tick);
  const auto fields = layout.decode(last);
  require(last > 0 && fields.ok() && fields.value.time <= kLastMs);
  require(layout.encode(fields.value.time, fields.value.node, fields.value.sequence).value == last);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
