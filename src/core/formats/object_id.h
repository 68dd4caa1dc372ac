// MongoDB's ObjectId: 32 bits of Unix seconds and 64 more, written as 24 hexadecimal digits.
#pragma once

#include <string_view>

#include "core/formats/hex.h"
#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"
#include "core/units.h"

namespace idgen {

inline constexpr size_t kObjectIdDigits = 24;

// Takes either case.
constexpr Result<UnixMs> object_id_time(std::string_view text) {
  const std::string_view bad = first_not(text, is_hex);
  if (!bad.empty()) return Error{Fault::not_hex, bad};
  if (text.size() != kObjectIdDigits) return size_error(Fault::wrong_length, text, kObjectIdDigits);
  int64_t seconds = 0;
  for (const char c : slice(text, 0, 8)) seconds = seconds * 16 + hex_value(c);
  return unix_ms(seconds * 1000);
}

}  // namespace idgen
