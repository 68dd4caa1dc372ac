// TypeID 0.3: an optional prefix and an underscore, then a UUID in lower-case base 32.
#pragma once

#include <string_view>

#include "core/formats/base32.h"
#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kMaxPrefix = 63;
inline constexpr size_t kMaxTypeId = kMaxPrefix + 1 + kBase32Digits;

struct TypeId {
  std::string_view prefix;
  Id128 uuid;
};

// The specification allows lower case only. Text pasted from a log may have lost its case.
enum class Case : uint8_t { lower, any };

[[nodiscard]] constexpr Error check_prefix(std::string_view prefix, Case letters = Case::lower) {
  if (prefix.size() > kMaxPrefix) return size_error(Fault::prefix_too_long, prefix, kMaxPrefix);
  const std::string_view bad = first_not(prefix, [letters](char c) {
    return c == '_' || is_lower(letters == Case::any ? to_lower(c) : c);
  });
  if (!bad.empty()) return {Fault::prefix_character, bad};
  if (!prefix.empty() && (prefix.front() == '_' || prefix.back() == '_')) {
    return {Fault::prefix_underscore, prefix};
  }
  return {};
}

constexpr Result<TypeId> parse_typeid(std::string_view text, Case letters = Case::lower) {
  // One over the limit, so that a prefix that is just too long is named as the cause.
  if (text.size() > kMaxTypeId + 1) return size_error(Fault::too_long, text, kMaxTypeId);
  const size_t separator = text.rfind('_');
  if (separator == 0) return Error{Fault::prefix_underscore, slice(text, 0, 1)};
  const bool prefixed = separator != kNotFound;
  const std::string_view prefix = slice(text, 0, prefixed ? separator : 0);
  const std::string_view suffix = slice(text, prefixed ? separator + 1 : 0);

  if (const Error error = check_prefix(prefix, letters)) return error;
  const auto uuid = parse_base32(suffix);
  if (!uuid.ok()) return uuid.error;
  const std::string_view upper = first_not(suffix, [](char c) { return !is_upper(c); });
  if (letters == Case::lower && !upper.empty()) return Error{Fault::not_lower_case, upper};
  return TypeId{prefix, uuid.value};
}

// Writes at most kMaxTypeId characters and no terminator, and returns their number.
constexpr Result<size_t> write_typeid(TypeId id, char* out) {
  if (const Error error = check_prefix(id.prefix)) return error;
  size_t size = 0;
  for (const char c : id.prefix) out[size++] = c;
  if (size > 0) out[size++] = '_';
  write_base32(id.uuid, kLowerAlphabet, out + size);
  return size + kBase32Digits;
}

}  // namespace idgen
