// How a Snowflake's 64 bits are divided among time, node and sequence.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/formats/timeline.h"
#include "core/result.h"
#include "core/units.h"

namespace idgen {

enum class NodeId : int32_t {};

// Which field follows the time.
enum class FieldOrder : uint8_t { node_first, sequence_first };

inline constexpr Millis kLongestTick{1000};

struct LayoutSpec {
  UnixMs epoch;
  int time_bits;
  int node_bits;
  int sequence_bits;
  Millis tick = Millis{1};
  FieldOrder order = FieldOrder::node_first;
};

struct Preset {
  std::string_view name;
  LayoutSpec spec;
};

// Stored IDs depend on these numbers. They can never change.
inline constexpr Preset kPresets[] = {
    {"twitter", {unix_ms(1288834974657), 41, 10, 12}},
    {"discord", {unix_ms(1420070400000), 42, 10, 12}},
    {"katsubushi", {unix_ms(1420070400000), 41, 10, 12}},
    {"pgedge", {unix_ms(1672531200000), 41, 10, 12}},
    {"instagram", {unix_ms(1314220021721), 41, 13, 10}},
    {"mastodon", {unix_ms(0), 48, 0, 16}},
    {"sonyflake", {unix_ms(1409529600000), 39, 16, 8, Millis{10}, FieldOrder::sequence_first}},
    {"js53", {unix_ms(1735689600000), 41, 4, 8}},
};

// The default of every `layout` argument in SQL.
inline constexpr const Preset& kDefaultPreset = kPresets[0];

struct SnowflakeFields {
  UnixMs time;
  NodeId node;
  int32_t sequence;
};

struct Layout {
  Timeline timeline{};
  int time_shift = 0;
  int node_shift = 0;
  int sequence_shift = 0;
  int sequence_bits = 0;
  int64_t max_node = 0;
  int64_t max_sequence = 0;

  constexpr Layout() = default;

  // The spec has passed parse_layout()'s checks, or is a preset's.
  constexpr explicit Layout(const LayoutSpec& spec)
      : time_shift(spec.node_bits + spec.sequence_bits),
        node_shift(spec.order == FieldOrder::node_first ? spec.sequence_bits : 0),
        sequence_shift(spec.order == FieldOrder::node_first ? 0 : spec.node_bits),
        sequence_bits(spec.sequence_bits),
        max_node((int64_t{1} << spec.node_bits) - 1),
        max_sequence((int64_t{1} << spec.sequence_bits) - 1) {
    const int64_t field_limit = INT64_MAX >> (63 - spec.time_bits);
    const int64_t sign_limit = INT64_MAX >> time_shift;
    const int64_t calendar_limit = (kLastMs + Millis{1} - spec.epoch) / spec.tick - 1;
    timeline = {spec.epoch, spec.tick, std::min({field_limit, sign_limit, calendar_limit})};
  }

  [[nodiscard]] constexpr int64_t first_id(int64_t tick) const { return tick << time_shift; }
  [[nodiscard]] constexpr int64_t last_id(int64_t tick) const {
    return first_id(tick) | INT64_MAX >> (63 - time_shift);
  }

  // All three are in range.
  [[nodiscard]] constexpr int64_t pack(int64_t tick, NodeId node, int64_t sequence) const {
    return first_id(tick) | static_cast<int64_t>(node) << node_shift | sequence << sequence_shift;
  }

  [[nodiscard]] constexpr Error check(NodeId node) const {
    return check_argument("node", static_cast<int64_t>(node), max_node);
  }

  constexpr Result<int64_t> encode(UnixUs at, NodeId node, int64_t sequence) const {
    if (const Error error = check(node)) return error;
    if (const Error error = check_argument("sequence", sequence, max_sequence)) return error;
    const auto tick = timeline.tick_at(at);
    if (!tick.ok()) return tick.error;
    return pack(tick.value, node, sequence);
  }

  constexpr Result<SnowflakeFields> decode(int64_t id) const {
    if (const Error error = check_argument("Snowflake", id, last_id(timeline.last_tick))) {
      return error;
    }
    return SnowflakeFields{timeline.start_of(id >> time_shift),
                           static_cast<NodeId>(id >> node_shift & max_node),
                           static_cast<int32_t>(id >> sequence_shift & max_sequence)};
  }
};

}  // namespace idgen
