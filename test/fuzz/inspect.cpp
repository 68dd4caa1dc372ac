#include "core/formats/inspect.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto id = recognize(text);
  if (!accepted(id, text)) return;
  require(id.value.number >= 0);
  require(pasted_time(id.value).ok() == (id.value.kind != Kind::snowflake));
  // It agrees with the strict parsers wherever they accept.
  if (const auto ulid = parse_ulid(text); ulid.ok()) require(ulid.value == id.value.bits);
  if (const auto typed = parse_typeid(text); typed.ok()) require(typed.value.uuid == id.value.bits);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
