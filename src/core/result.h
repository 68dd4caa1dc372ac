// How the core fails: it returns a fault and the facts about it, and leaves the words to its
// caller.
#pragma once

#include <cstdint>
#include <string_view>

#include "core/units.h"

namespace idgen {

enum class Fault : uint8_t {
  none,

  // Any text. `part` is the piece at fault.
  too_long,      // value: its bytes, max: the limit
  wrong_length,  // value: its characters, max: the right number
  not_base32,
  not_hex,
  missing_hyphen,
  above_128_bits,

  // TypeIDs
  not_lower_case,
  prefix_too_long,  // value, max
  prefix_character,
  prefix_underscore,

  // KSUIDs, xids and NanoIDs
  not_base62,
  above_160_bits,
  not_xid_digit,
  xid_padding,
  letter_count,  // min, max
  repeated_letter,

  // Pasted IDs
  unknown_kind,
  rounded_number,
  formatted_number,
  number_range,
  needs_layout,

  // Layouts
  unknown_preset,
  unknown_field,
  repeated_field,
  missing_field,  // part: its name
  time_not_first,
  bad_width,  // min, max
  too_wide,   // value: the sum of the widths
  bad_epoch,
  bad_tick,

  // Node maps
  bad_entry,
  repeated_server,
  repeated_node,
  // A sound map that gives this server no node. `part` is the entry.
  second_pattern,
  past_pattern,  // max: the pattern's highest number

  // Numbers: value, min and max, with times in Unix microseconds.
  time_range,
  number_argument,  // part: its name
  clock_lead,       // value and max in milliseconds
  wrong_version,    // max: the right one
  not_maskable,     // max: the right version. The ID may be one that must not be shown.

  // Secret keys. No error holds a part of one.
  key_size,        // value: its bytes, max: the right number
  key_dimensions,  // value: those of the array
  last_key_null,

  // The next ID has to wait for its horizon to move. See generators/horizon.h.
  past_horizon,
};

struct Error {
  Fault fault = Fault::none;
  std::string_view part{};
  int64_t value = 0;
  int64_t min = 0;
  int64_t max = 0;

  constexpr explicit operator bool() const { return fault != Fault::none; }
};

template <class T>
struct [[nodiscard]] Result {
  T value{};
  Error error{};

  constexpr Result(T success) : value(success) {}
  constexpr Result(Error failure) : error(failure) {}

  [[nodiscard]] constexpr bool ok() const { return !error; }
};

constexpr Error size_error(Fault fault, std::string_view text, size_t limit) {
  return {fault, text, static_cast<int64_t>(text.size()), 0, static_cast<int64_t>(limit)};
}

constexpr Error time_error(UnixUs at, UnixUs first, UnixUs last) {
  return {Fault::time_range, {}, count(at), count(first), count(last)};
}

// No error if min <= value <= max.
[[nodiscard]] constexpr Error check_argument(std::string_view name, int64_t value, int64_t max,
                                             int64_t min = 0) {
  return value >= min && value <= max ? Error{}
                                      : Error{Fault::number_argument, name, value, min, max};
}

}  // namespace idgen
