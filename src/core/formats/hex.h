// The hexadecimal spelling of a UUID.
#pragma once

#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kHexDigits = 32;

constexpr bool is_hex(char c) { return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'f'); }
constexpr int hex_value(char c) { return is_digit(c) ? c - '0' : to_lower(c) - 'a' + 10; }

// Whether the text sets out as 8-4-4-4-12, so that its faults are best told in those terms.
constexpr bool looks_hyphenated(std::string_view text) { return text.size() > 8 && text[8] == '-'; }

// 32 digits in either case, with all four hyphens or none.
constexpr Result<Id128> parse_hex(std::string_view text) {
  const bool hyphens = looks_hyphenated(text);
  const size_t length = kHexDigits + (hyphens ? 4 : 0);
  Id128 id{};
  for (size_t i = 0; i < std::min(text.size(), length); ++i) {
    const char c = text[i];
    if (hyphens && (i == 8 || i == 13 || i == 18 || i == 23)) {
      if (c != '-') return Error{Fault::missing_hyphen, slice(text, i, 1)};
    } else if (is_hex(c)) {
      id.push(4, static_cast<uint64_t>(hex_value(c)));
    } else {
      return Error{Fault::not_hex, slice(text, i, 1)};
    }
  }
  if (text.size() != length) return size_error(Fault::wrong_length, text, length);
  return id;
}

}  // namespace idgen
