// Keeps a poll's answers for as long as its statement runs.
//
// A statement asks at many call sites, such as one for each partition. If a later one got a later
// time, the poller would pass over rows that an earlier one left out. So the answers are kept in
// the statement's snapshot, which lives just as long, whether cursors interleave or statements
// nest.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/polling/commit_history.h"
#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// The IDs that share a watermark.
enum class Family : uint8_t { snowflakes, cluster };

// A statement's snapshot is a copy, and the server uses neither of these two fields in one. It
// clears the first when it copies. Each family has half of each field, which makes the 48 bits of a
// time. A server that used the fields would make a poll skip rows, so this fails instead.
class SnapshotCache {
 public:
  SnapshotCache(Snapshot snapshot, Family family)
      : high_(snapshot->snapXactCompletionCount),
        low_(snapshot->speculativeToken),
        half_(static_cast<int>(family)) {
    if (unlikely(!snapshot->copied)) elog(ERROR, "idgen cannot poll in a snapshot that is shared");
  }

  [[nodiscard]] bool is_empty() const { return high() == 0; }

  [[nodiscard]] UnixMs get() const {
    const UnixMs time = unix_ms((high() - 1) << 16 | static_cast<uint16>(low_ >> 16 * half_));
    if (unlikely(time != kUnknownFloor && (time < earliest_[half_] || time > latest_[half_]))) {
      elog(ERROR, "idgen found a time in the snapshot that it did not put there");
    }
    return time;
  }

  void set(UnixMs time) {
    time = std::min(time, kLastMs - Millis{1 << 16});
    if (time != kUnknownFloor) earliest_[half_] = std::min(earliest_[half_], time);
    latest_[half_] = std::max(latest_[half_], time);
    const auto ms = static_cast<uint64>(count(time));
    high_ |= ((ms >> 16) + 1) << 32 * half_;
    low_ = (low_ & ~(0xFFFFU << 16 * half_)) | static_cast<uint32>(ms & 0xFFFF) << 16 * half_;
  }

 private:
  // One more than the time's high 32 bits, so that zero means none.
  [[nodiscard]] int64_t high() const { return static_cast<uint32>(high_ >> 32 * half_); }

  // The range of the answers that this session has kept, by family.
  static inline UnixMs earliest_[2] = {kLastMs, kLastMs};
  static inline UnixMs latest_[2] = {};

  uint64& high_;
  uint32& low_;
  int half_;
};

}  // namespace idgen::pg
