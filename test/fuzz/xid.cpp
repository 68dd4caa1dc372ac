#include "core/formats/xid.h"

#include <string>

#include "support.h"

namespace idgen {
namespace {

void check(std::string_view text) {
  const auto time = xid_time(text);
  if (!accepted(time, text)) return;
  // The C library reads the same seconds from the first digits.
  const int64_t seconds = std::stoll(std::string{slice(text, 0, 7)}, nullptr, 32) >> 3;
  require(time.value == unix_ms(seconds * 1000));
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
