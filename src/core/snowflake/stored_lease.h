// The Snowflake lease as it stands on disk, and how a restore is told from a tool.
//
// A dump carries the lease in a sequence, and a restore sets that sequence with setval(). So does
// every script that raises, restarts or copies all of a database's sequences. idgen therefore
// trusts a record of its own, and believes the sequence only on two signs: the seal and the echo.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/generators/horizon.h"
#include "core/units.h"

namespace idgen {

// The seal: a lease is 1 modulo this step. It is still plain Unix ms, as 0.1.0 reads it. The step
// is prime, so that no round margin or factor keeps the seal, and it is at least kMinAdvance. 101
// would not do, because it divides the margin 9999. Dumps hold sealed values, so it is frozen.
inline constexpr Millis kLeaseStep{103};

constexpr UnixMs sealed_below(UnixMs time) {
  return unix_ms(floor_div(count(time) - 1, kLeaseStep.count()) * kLeaseStep.count() + 1);
}
constexpr UnixMs sealed_above(UnixMs time) { return sealed_below(time + kLeaseStep - Millis{1}); }
constexpr bool is_sealed(UnixMs time) { return sealed_below(time) == time; }

// The echo: a second sequence, which no dump carries, holds the lease's last seven digits. A tool
// that adds to both, multiplies both or copies both leaves them in step. A restore sets only the
// first, and leaves them in step once in ten million.
inline constexpr int64_t kEchoModulus = 10'000'000;

constexpr UnixMs echo_of(UnixMs lease) { return unix_ms(count(lease) % kEchoModulus); }
constexpr bool set_together(UnixMs dumped, UnixMs spare) {
  return spare != UnixMs{} && echo_of(spare) == echo_of(dumped);
}

// In 2001. A value below it is a counter's, or an echo.
inline constexpr UnixMs kFirstLease = unix_ms(1'000'000'000'000);

constexpr bool is_time(UnixMs value) { return value >= UnixMs{} && value <= kLastMs; }

// What only idgen writes.
struct LeaseRecord {
  UnixMs until;
  // The clock's highest reading by then.
  UnixMs clock;
};

// A sequence may hold any 64-bit number.
struct StoredLease {
  // The sequence that dumps carry.
  UnixMs dumped;
  // The second sequence. It starts at zero, and then holds the echo.
  UnixMs spare;
  // Empty before the update from 0.1.0, and while a refresh keeps us from the record.
  std::optional<LeaseRecord> record;
  // Whether the spare may hold a whole lease instead. We put one there when there is no record, and
  // sessions on 0.1.0 always do.
  bool spare_counts = false;

  // No ID that this database made lies past `until`.
  [[nodiscard]] constexpr LeaseRecord kept() const {
    const LeaseRecord own = record.value_or(LeaseRecord{});
    if (!spare_counts || !is_time(spare) || spare <= own.until) return own;
    return {spare, std::max(own.clock, spare - kMaxBorrow)};
  }
};

// What to make of the dumped sequence's value.
enum class Verdict : uint8_t {
  // It is ours, or too low to matter.
  no_news,
  restored,
  // It may be a tool's.
  ignored,
  // A new database got it, but it is no time at all. So a tool has changed it.
  unusable,
};

struct Finding {
  Verdict verdict = Verdict::no_news;
  UnixMs value{};
};

// For a database that has made no Snowflake. It is likely to be a restore's target, and a dump of
// 0.1.0 has no seal, so one sign is enough.
constexpr Finding judge_in_new_database(UnixMs value, UnixMs spare) {
  if (value < kFirstLease || value > kLastMs) return {Verdict::unusable, value};
  if (is_sealed(value)) return {Verdict::restored, value};
  // If a tool has added a margin since the restore, the spare shows it.
  const UnixMs before = is_time(spare) ? value - spare.time_since_epoch() : value;
  if (before >= kFirstLease && is_sealed(before)) return {Verdict::restored, before};
  return {set_together(value, spare) ? Verdict::ignored : Verdict::restored, value};
}

// `in_memory` is the lease that sessions are using, or zero. Every stream is past `passed` already.
constexpr Finding judge(const StoredLease& stored, UnixMs in_memory, UnixMs passed) {
  const UnixMs value = stored.dumped;
  if (value == in_memory || value == UnixMs{}) return {};
  // An extension that was dropped and created again is new, whatever memory holds.
  const UnixMs made = std::max(stored.kept().until, stored.record ? UnixMs{} : in_memory);
  const bool matters = value > passed && value >= kFirstLease && value <= kLastMs;
  if (made < kFirstLease && (matters || in_memory == UnixMs{})) {
    return judge_in_new_database(value, stored.spare);
  }
  if (!matters) return {};
  const bool restored = is_sealed(value) && !set_together(value, stored.spare);
  return {restored ? Verdict::restored : Verdict::ignored, value};
}

}  // namespace idgen
