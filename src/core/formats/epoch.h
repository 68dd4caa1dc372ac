// Reads a layout's epoch. The server's own date parser will not do: it obeys DateStyle and
// TimeZone, and takes words such as "now", while a layout must mean the same for ever.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/formats/text.h"
#include "core/units.h"

namespace idgen {

namespace iso8601 {

// Removes a number of exactly `width` digits.
constexpr std::optional<int64_t> eat_field(std::string_view& text, size_t width, int64_t max) {
  if (text.size() < width) return std::nullopt;
  const auto value = parse_number(slice(text, 0, width), max);
  text.remove_prefix(width);
  return value;
}

// Removes a date and returns its days since 1970.
constexpr std::optional<int64_t> eat_date(std::string_view& text, std::string_view separator) {
  const int64_t year = eat_field(text, 4, 9999).value_or(0);
  const int64_t month = eat_prefix(text, separator) ? eat_field(text, 2, 12).value_or(0) : 0;
  const int64_t day = eat_prefix(text, separator) ? eat_field(text, 2, 31).value_or(0) : 0;
  if (year < 1969 || month == 0 || day == 0) return std::nullopt;

  const auto leap_days = [](int64_t last) { return last / 4 - last / 100 + last / 400; };
  const int64_t february = 28 + leap_days(year) - leap_days(year - 1);
  const int64_t lengths[] = {31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (day > lengths[month - 1]) return std::nullopt;

  int64_t days = (year - 1970) * 365 + leap_days(year - 1) - leap_days(1969) + day - 1;
  for (int64_t earlier = 0; earlier < month - 1; ++earlier) days += lengths[earlier];
  return days;
}

// Removes hh:mm[:ss[.fff]]. Digits past the millisecond must be zero.
constexpr std::optional<Millis> eat_time(std::string_view& text) {
  const auto hour = eat_field(text, 2, 23);
  if (!hour || !eat_prefix(text, ":")) return std::nullopt;
  const auto minute = eat_field(text, 2, 59);
  if (!minute) return std::nullopt;
  Millis time = std::chrono::minutes{*hour * 60 + *minute};
  if (!eat_prefix(text, ":")) return time;

  const auto second = eat_field(text, 2, 59);
  if (!second) return std::nullopt;
  time += std::chrono::seconds{*second};
  if (!eat_prefix(text, ".")) return time;

  const std::string_view fraction = eat_digits(text);
  if (fraction.empty()) return std::nullopt;
  int64_t weight = 100;
  for (const char digit : fraction) {
    if (weight == 0 && digit != '0') return std::nullopt;
    time += Millis{(digit - '0') * weight};
    weight /= 10;
  }
  return time;
}

// Nothing, Z, or an offset such as +02, +0200 or -03:30.
constexpr std::optional<Millis> parse_offset(std::string_view text) {
  if (text.empty() || equal_any_case(text, "z")) return Millis{0};
  const bool west = eat_prefix(text, "-");
  if (!west && !eat_prefix(text, "+")) return std::nullopt;
  const auto hours = eat_field(text, 2, 23);
  const bool has_minutes = eat_prefix(text, ":") || !text.empty();
  const auto minutes = has_minutes ? eat_field(text, 2, 59) : std::optional<int64_t>{0};
  if (!hours || !minutes || !text.empty()) return std::nullopt;
  return Millis{std::chrono::minutes{(*hours * 60 + *minutes) * (west ? -1 : 1)}};
}

}  // namespace iso8601

// The end of the year 9999.
inline constexpr UnixMs kLastEpoch = unix_ms(253'402'300'799'999);

// Unix milliseconds, or an ISO 8601 date with an optional time and offset, from 1970 to 9999.
constexpr std::optional<UnixMs> parse_epoch(std::string_view text) {
  if (const auto ms = parse_number(text, count(kLastEpoch))) {
    // 20240101 could be either.
    if (text.size() == 8 && iso8601::eat_date(text, "")) return std::nullopt;
    return unix_ms(*ms);
  }
  const auto days = iso8601::eat_date(text, "-");
  const bool has_time = eat_prefix(text, "t") || eat_prefix(text, " ");
  const auto time = has_time ? iso8601::eat_time(text) : std::optional<Millis>{Millis{0}};
  const auto offset = iso8601::parse_offset(text);
  if (!days || !time || !offset) return std::nullopt;
  const UnixMs epoch{std::chrono::hours{*days * 24} + *time - *offset};
  if (epoch < UnixMs{} || epoch > kLastEpoch) return std::nullopt;
  return epoch;
}

}  // namespace idgen
