// The Snowflake lease as it stands on disk, and how a restore is told from a tool.
//
// A dump carries the lease in a sequence, and a restore sets that sequence with setval(). So does
// every script that raises, restarts or copies all of a database's sequences. idgen therefore
// trusts a record of its own, and believes the sequence only on two signs: the seal and the echo.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "core/horizon.h"
#include "core/units.h"

namespace idgen {

// The seal: a lease is 1 modulo this step. It is still plain Unix ms, as 0.1.0 reads it. The step
// is prime, so that no round margin or factor keeps the seal. It is the first such number from
// kMinAdvance on, after 101, which divides the margin 9999. Dumps hold sealed values, so it is
// frozen.
inline constexpr Millis kLeaseStep{103};

constexpr UnixMs sealed_below(UnixMs time) {
  return unix_ms(floor_div(count(time) - 1, kLeaseStep.count()) * kLeaseStep.count() + 1);
}
constexpr UnixMs sealed_above(UnixMs time) { return sealed_below(time + kLeaseStep - Millis{1}); }

// The echo: a second sequence, which no dump carries, holds the lease's last seven digits. A tool
// that adds to both, multiplies both or copies both leaves them in step. A restore sets only the
// first, and leaves them in step once in ten million. As a time, the echo lies on the first day of
// 1970, and no margin that is likely to be added brings it near today.
inline constexpr int64_t kEchoModulus = 10'000'000;

constexpr UnixMs echo_of(UnixMs lease) { return unix_ms(count(lease) % kEchoModulus); }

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
  // The echo. But 0.1.0 keeps the whole lease here, and so do we where there is no record.
  UnixMs spare;
  // A database that was not updated from 0.1.0 has none.
  std::optional<LeaseRecord> record;

  // No ID that this database made lies past `until`.
  [[nodiscard]] constexpr LeaseRecord kept() const {
    const LeaseRecord own = record.value_or(LeaseRecord{});
    if (!is_time(spare) || spare <= own.until) return own;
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
  // A new database got it, but it is no time at all. So a tool had changed it before the dump.
  unusable,
};

// `in_memory` is the lease that sessions are using, or zero. Every stream is past `passed` already.
constexpr Verdict judge(const StoredLease& stored, UnixMs in_memory, UnixMs passed) {
  const UnixMs value = stored.dumped;
  if (value == in_memory || value == UnixMs{}) return Verdict::no_news;

  const bool made_ids = stored.kept().until >= kFirstLease;
  if (value < kFirstLease || value > kLastMs) {
    return made_ids || in_memory > UnixMs{} ? Verdict::no_news : Verdict::unusable;
  }
  if (value <= passed) return Verdict::no_news;

  const bool sealed = sealed_below(value) == value;
  const bool set_alone = stored.spare == UnixMs{} || echo_of(stored.spare) != echo_of(value);
  // A dump of 0.1.0 has no seal. A new database is likely to be a restore's target, so there one
  // sign is enough.
  const bool believed = made_ids ? sealed && set_alone : sealed || set_alone;
  return believed ? Verdict::restored : Verdict::ignored;
}

}  // namespace idgen
