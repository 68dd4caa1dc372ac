// The xid of Go's rs/xid: 32 bits of Unix seconds and 64 more, written as 20 digits of base 32.
#pragma once

#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"
#include "core/units.h"

namespace idgen {

inline constexpr size_t kXidDigits = 20;

// Takes either case.
constexpr Result<UnixMs> xid_time(std::string_view text) {
  constexpr std::string_view kAlphabet = "0123456789abcdefghijklmnopqrstuv";
  Id128 bits{};
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t digit = kAlphabet.find(to_lower(text[i]));
    if (digit == kNotFound) return Error{Fault::not_xid_digit, slice(text, i, 1)};
    bits.push(5, digit);
  }
  if (text.size() != kXidDigits) return size_error(Fault::wrong_length, text, kXidDigits);
  // The digits hold 100 bits, of which the last four are padding.
  if ((bits.low & low_bits(4)) != 0) return Error{Fault::xid_padding, slice(text, kXidDigits - 1)};
  return unix_ms(static_cast<int64_t>(bits.high >> 4) * 1000);
}

}  // namespace idgen
