// Reads a layout: a preset, a preset with overrides, or every field spelled out.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/formats/epoch.h"
#include "core/formats/layout.h"
#include "core/formats/text.h"
#include "core/result.h"

namespace idgen {

inline constexpr size_t kMaxLayoutText = 256;

namespace layout_text {

enum Field : uint8_t { kEpoch, kTime, kNode, kSequence, kTick, kFields };
inline constexpr std::string_view kFieldNames[kFields] = {"epoch", "time", "node", "sequence",
                                                          "tick"};

constexpr std::optional<Millis> parse_tick(std::string_view text) {
  const int64_t unit = eat_suffix(text, "ms") ? 1 : (eat_suffix(text, "s") ? 1000 : 0);
  const auto number = parse_number(trim(text), 1000);
  const int64_t ms = number.value_or(0) * unit;
  if (ms < 1 || ms > kLongestTick.count()) return std::nullopt;
  return Millis{ms};
}

[[nodiscard]] constexpr Error set_width(int& width, std::string_view item, int min, int max) {
  const auto bits = parse_number(split(item, '=').after, max);
  if (!bits || *bits < min) return {Fault::bad_width, item, 0, min, max};
  width = static_cast<int>(*bits);
  return {};
}

[[nodiscard]] constexpr Error set_field(LayoutSpec& spec, Field field, std::string_view item) {
  const std::string_view value = split(item, '=').after;
  // Nodes and sequence numbers are SQL integers, hence 31 bits.
  if (field == kTime) return set_width(spec.time_bits, item, 1, 63);
  if (field == kNode) return set_width(spec.node_bits, item, 0, 31);
  if (field == kSequence) return set_width(spec.sequence_bits, item, 1, 31);
  if (field == kEpoch) {
    const auto epoch = parse_epoch(value);
    spec.epoch = epoch.value_or(UnixMs{});
    return epoch ? Error{} : Error{Fault::bad_epoch, value};
  }
  const auto tick = parse_tick(value);
  spec.tick = tick.value_or(Millis{1});
  return tick ? Error{} : Error{Fault::bad_tick, value};
}

constexpr Result<LayoutSpec> find_preset(std::string_view name) {
  for (const Preset& preset : kPresets) {
    if (equal_any_case(name, preset.name)) return preset.spec;
  }
  return Error{Fault::unknown_preset, name};
}

// The place of each field in the list, counted from 1, or 0 if it is not there.
struct Places {
  int of[kFields] = {};
};

constexpr Result<Places> set_fields(LayoutSpec& spec, std::string_view list) {
  Places places;
  Split items{{}, list, true};
  for (int place = 1; items.found; ++place) {
    items = split(items.after, ',');
    const Split item = split(items.before, '=');
    int field = 0;
    while (field < kFields && !equal_any_case(item.before, kFieldNames[field])) ++field;
    if (field == kFields || !item.found) return Error{Fault::unknown_field, items.before};
    if (places.of[field] != 0) return Error{Fault::repeated_field, item.before};
    places.of[field] = place;
    if (const Error error = set_field(spec, static_cast<Field>(field), items.before)) return error;
  }
  return places;
}

// With no preset, the widths are listed as they lie in the ID, from high to low.
constexpr Result<LayoutSpec> parse_spelled_out(std::string_view list) {
  LayoutSpec spec{};
  const auto places = set_fields(spec, list);
  if (!places.ok()) return places.error;
  const int* place = places.value.of;
  for (const Field field : {kEpoch, kTime, kNode, kSequence}) {
    if (place[field] == 0) return Error{Fault::missing_field, kFieldNames[field]};
  }
  if (place[kTime] > std::min(place[kNode], place[kSequence])) return Error{Fault::time_not_first};
  if (place[kSequence] < place[kNode]) spec.order = FieldOrder::sequence_first;
  return spec;
}

constexpr Result<LayoutSpec> parse_spec(std::string_view text) {
  const Split first = split(text, ',');
  if (first.before.find('=') != kNotFound) return parse_spelled_out(text);
  auto spec = find_preset(first.before);
  if (spec.ok() && first.found) {
    if (const auto places = set_fields(spec.value, first.after); !places.ok()) return places.error;
  }
  return spec;
}

}  // namespace layout_text

constexpr Result<Layout> parse_layout(std::string_view text) {
  if (text.size() > kMaxLayoutText) return size_error(Fault::too_long, text, kMaxLayoutText);
  const auto spec = layout_text::parse_spec(text);
  if (!spec.ok()) return spec.error;
  const int bits = spec.value.time_bits + spec.value.node_bits + spec.value.sequence_bits;
  if (bits > 64) return Error{Fault::too_wide, text, bits};
  return Layout{spec.value};
}

}  // namespace idgen
