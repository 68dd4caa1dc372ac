// The hexadecimal spelling of a UUID.
#pragma once

#include <string_view>

#include "core/id128.h"
#include "core/result.h"
#include "core/text.h"

namespace idgen {

inline constexpr size_t kHexDigits = 32;

// Whether the text sets out as 8-4-4-4-12, so that its faults are best told in those terms.
constexpr bool looks_hyphenated(std::string_view text) { return text.size() > 8 && text[8] == '-'; }

// 32 digits in either case, with all four hyphens or none.
constexpr Result<Id128> parse_hex(std::string_view text) {
  const bool hyphens = looks_hyphenated(text);
  const size_t length = kHexDigits + (hyphens ? 4 : 0);
  Id128 id{};
  for (size_t i = 0; i < std::min(text.size(), length); ++i) {
    const char c = to_lower(text[i]);
    if (hyphens && (i == 8 || i == 13 || i == 18 || i == 23)) {
      if (c != '-') return Error{Fault::missing_hyphen, slice(text, i, 1)};
    } else if (is_digit(c) || (c >= 'a' && c <= 'f')) {
      id.push(4, static_cast<uint64_t>(is_digit(c) ? c - '0' : c - 'a' + 10));
    } else {
      return Error{Fault::not_hex, slice(text, i, 1)};
    }
  }
  if (text.size() != length) return size_error(Fault::wrong_length, text, length);
  return id;
}

}  // namespace idgen
