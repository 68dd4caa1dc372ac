// ASCII helpers for the parsers. They ignore the locale, and avoid the members of string_view that
// can throw, which would link the C++ runtime.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace idgen {

inline constexpr size_t kNotFound = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
constexpr bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_alnum(char c) { return is_digit(c) || is_lower(c) || is_upper(c); }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }

// As substr(), with both arguments cut to fit.
constexpr std::string_view slice(std::string_view text, size_t from, size_t size = kNotFound) {
  from = std::min(from, text.size());
  return {text.data() + from, std::min(size, text.size() - from)};
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// The first character that fails `allowed`, or nothing if all pass.
template <class Predicate>
constexpr std::string_view first_not(std::string_view text, Predicate allowed) {
  size_t i = 0;
  while (i < text.size() && allowed(text[i])) ++i;
  return slice(text, i, 1);
}

constexpr bool equal_any_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) return false;
  }
  return true;
}

// Removes `prefix`, in any case, if the text starts with it.
constexpr bool eat_prefix(std::string_view& text, std::string_view prefix) {
  if (!equal_any_case(slice(text, 0, prefix.size()), prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

constexpr bool eat_suffix(std::string_view& text, std::string_view suffix) {
  if (text.size() < suffix.size()) return false;
  if (!equal_any_case(slice(text, text.size() - suffix.size()), suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// Removes and returns the leading digits.
constexpr std::string_view eat_digits(std::string_view& text) {
  const auto size = static_cast<size_t>(first_not(text, is_digit).data() - text.data());
  const std::string_view digits = slice(text, 0, size);
  text.remove_prefix(size);
  return digits;
}

// A decimal number from 0 to `max`, with no sign and nothing around it.
constexpr std::optional<int64_t> parse_number(std::string_view text, int64_t max) {
  if (text.empty()) return std::nullopt;
  int64_t value = 0;
  for (const char c : text) {
    const int digit = c - '0';
    if (!is_digit(c) || digit > max || value > (max - digit) / 10) return std::nullopt;
    value = value * 10 + digit;
  }
  return value;
}

struct Split {
  std::string_view before;
  std::string_view after;
  bool found;
};

// Cuts at the first separator, and trims both sides.
constexpr Split split(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  const bool found = at != kNotFound;
  return {trim(slice(text, 0, at)), trim(slice(text, found ? at + 1 : text.size())), found};
}

}  // namespace idgen
