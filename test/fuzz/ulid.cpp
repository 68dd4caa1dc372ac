#include "core/formats/ulid.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto id = parse_ulid(text);
  if (!accepted(id, text)) return;
  char written[kBase32Digits];
  write_base32(id.value, kUpperAlphabet, written);
  const std::string_view spelling{written, kBase32Digits};
  require(parse_ulid(spelling).value == id.value);
  require(looks_hyphenated(trim(text)) || equal_any_case(trim(text), spelling));
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
