// The UUID formats of RFC 9562.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/formats/timeline.h"
#include "core/result.h"
#include "core/units.h"

namespace idgen {

// Sections 4.1 and 4.2: overwrites the variant and version fields.
constexpr Id128 with_version(Id128 id, uint64_t version) {
  return {(id.high & ~uint64_t{0xF000}) | version << 12,
          (id.low & low_bits(62)) | uint64_t{2} << 62};
}

// Only the RFC's own variant has a version field.
constexpr std::optional<int> uuid_version(Id128 id) {
  if (id.low >> 62 != 2) return std::nullopt;
  return static_cast<int>(id.high >> 12 & 0xF);
}

// Versions 6 and 7 both hold a 60-bit time, highest bits first, around the version field.
constexpr Id128 pack_ordered(uint64_t version, int64_t stamp, uint64_t rest) {
  const auto bits = static_cast<uint64_t>(stamp);
  return with_version({bits >> 12 << 16 | (bits & 0xFFF), rest}, version);
}

constexpr int64_t ordered_stamp(Id128 id) {
  return static_cast<int64_t>(id.high >> 16 << 12 | (id.high & 0xFFF));
}

inline constexpr int64_t kLastStamp = (int64_t{1} << 60) - 1;

// Sections 5.7 and 6.2, method 3. A stamp counts 1/4096 ms since 1970.
struct V7Format {
  static constexpr int kFractionBits = 12;
  static constexpr int64_t kStampsPerMs = int64_t{1} << kFractionBits;
  static constexpr Timeline timeline = kUnixTimeline;

  static constexpr int64_t stamp(WallTime time) { return time.in_units<kStampsPerMs * 1000>(); }
  static constexpr int64_t stamps(Micros span) {
    const int64_t ms = floor_div(span.count(), 1000);
    return ms * kStampsPerMs + (span.count() - ms * 1000) * kStampsPerMs / 1000;
  }
  static constexpr UnixMs time(int64_t stamp) { return unix_ms(stamp >> kFractionBits); }
  // Rounded up, which undoes the rounding down of stamps().
  static constexpr UnixUs exact_time(int64_t stamp) {
    return time(stamp) + Micros{(stamp % kStampsPerMs * 1000 + kStampsPerMs - 1) / kStampsPerMs};
  }
  static constexpr Id128 pack(int64_t stamp, uint64_t rest) { return pack_ordered(7, stamp, rest); }

  static constexpr Id128 first_id(int64_t ms) { return pack(ms * kStampsPerMs, 0); }
  static constexpr Id128 last_id(int64_t ms) { return pack((ms + 1) * kStampsPerMs - 1, ~0ULL); }
};

// Section 5.6. A stamp counts 100 ns since 1582-10-15.
struct V6Format {
  static constexpr int64_t kUnixEpoch = 122'192'928'000'000'000;

  static constexpr int64_t stamp(WallTime time) { return time.in_units<10'000'000>() + kUnixEpoch; }
  static constexpr UnixUs exact_time(int64_t stamp) {
    return unix_us(stamp / 10 - kUnixEpoch / 10);
  }
  static constexpr UnixMs time(int64_t stamp) {
    return std::chrono::floor<Millis>(exact_time(stamp));
  }
  // Section 6.10: the multicast bit keeps a random node apart from every real MAC address.
  static constexpr Id128 pack(int64_t stamp, uint64_t rest) {
    return pack_ordered(6, stamp, rest | uint64_t{1} << 40);
  }
};

// Section 5.1: version 1 holds the same time as version 6, lowest bits first.
constexpr int64_t v1_stamp(Id128 id) {
  return static_cast<int64_t>((id.high & 0xFFF) << 48 | (id.high >> 16 & 0xFFFF) << 32 |
                              id.high >> 32);
}

constexpr Result<Id128> v1_to_v6(Id128 id) {
  if (uuid_version(id) != 1) return Error{Fault::wrong_version, {}, 0, 0, 1};
  return pack_ordered(6, v1_stamp(id), id.low);
}

constexpr Result<Id128> v6_to_v1(Id128 id) {
  if (uuid_version(id) != 6) return Error{Fault::wrong_version, {}, 0, 0, 6};
  const auto stamp = static_cast<uint64_t>(ordered_stamp(id));
  return with_version({stamp << 32 | (stamp >> 32 & 0xFFFF) << 16 | stamp >> 48, id.low}, 1);
}

constexpr bool has_time(Id128 id) {
  const int version = uuid_version(id).value_or(0);
  return version == 7 || version == 6 || version == 1;
}

// For a UUID that has_time(). Version 7 is read to the millisecond: other generators put counters
// or noise in the fraction.
constexpr UnixUs uuid_time(Id128 id) {
  if (uuid_version(id) == 7) return V7Format::time(ordered_stamp(id));
  return V6Format::exact_time(uuid_version(id) == 6 ? ordered_stamp(id) : v1_stamp(id));
}

// The lowest 62 bits of `rest` fill the ID. Each microsecond has a fraction of its own.
constexpr Result<Id128> v7_at(UnixUs at, uint64_t rest) {
  if (const auto tick = kUnixTimeline.tick_at(at); !tick.ok()) return tick.error;
  return V7Format::pack(V7Format::stamps(at.time_since_epoch()), rest);
}

constexpr Result<Id128> v7_from(UnixUs at, int64_t n) {
  if (const Error error = check_argument("n", n, static_cast<int64_t>(low_bits(62)))) return error;
  return v7_at(at, static_cast<uint64_t>(n));
}

// Moves a version 7 ID from its millisecond to `to`. It adds to the fraction too, so IDs that move
// by the same distance keep their order.
constexpr Result<Id128> v7_moved(Id128 id, UnixUs to) {
  if (const auto tick = kUnixTimeline.tick_at(to); !tick.ok()) return tick.error;
  const int64_t fraction = ordered_stamp(id) % V7Format::kStampsPerMs;
  const int64_t stamp = V7Format::stamps(to.time_since_epoch()) + fraction;
  if (stamp > kLastStamp) return kUnixTimeline.range_error(V7Format::time(stamp));
  return V7Format::pack(stamp, id.low);
}

// Section 6.6.
constexpr std::optional<Id128> uuid_namespace(std::string_view name) {
  constexpr struct {
    std::string_view name;
    uint64_t first_field;
  } kNamespaces[] = {
      {"dns", 0x6ba7b810}, {"url", 0x6ba7b811}, {"oid", 0x6ba7b812}, {"x500", 0x6ba7b814}};
  for (const auto& known : kNamespaces) {
    if (equal_any_case(name, known.name)) {
      return Id128{known.first_field << 32 | 0x9dad11d1, 0x80b400c04fd430c8};
    }
  }
  return std::nullopt;
}

}  // namespace idgen
