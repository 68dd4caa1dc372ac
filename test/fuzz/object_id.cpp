#include "core/formats/object_id.h"

#include <string>

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto time = object_id_time(text);
  if (!accepted(time, text)) return;
  // The C library reads the same seconds from the first digits.
  const int64_t seconds = std::stoll(std::string{slice(text, 0, 8)}, nullptr, 16);
  require(time.value == unix_ms(seconds * 1000));
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
