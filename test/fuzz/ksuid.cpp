#include "core/formats/ksuid.h"

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto id = parse_ksuid(text);
  if (!accepted(id, text)) return;
  // A KSUID has one spelling.
  char written[kKsuidDigits];
  write_base62(id.value, written);
  require(std::string_view{written, kKsuidDigits} == text);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
