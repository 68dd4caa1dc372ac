// UUIDs and ULIDs: how they strictly increase, whatever the clock does.
//
// 1. A *stream* remembers its last ID. Each session has its own streams (session.h).
// 2. The next ID takes the clock's time, or counts on from the last ID if that is no earlier.
// 3. Its random bits come from a pool that hands out each byte once (random_pool.h).
// 4. Under idgen.ordering = cluster it must also pass a stream that all sessions share (cluster.h),
//    and waits if that would lead the clock by over a second (horizon.h).
//
// Random::next() gives 64 fresh bits, or does not return. State is written last.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/formats/id128.h"
#include "core/formats/ulid.h"
#include "core/formats/uuid.h"
#include "core/generators/clock.h"
#include "core/result.h"

namespace idgen {

// Each ID takes a time stamp of its own: the clock's, or else the one after the last (RFC 9562
// section 6.2). All other bits are fresh.
template <class Format>
struct StampStream {
  int64_t last = 0;

  [[nodiscard]] constexpr UnixMs time() const { return Format::time(last); }

  template <class Random>
  constexpr Result<Id128> next(Now now, Random& random) {
    const int64_t stamp = std::max(last + 1, Format::stamp(now.time));
    if (stamp > kLastStamp) {
      return time_error(Format::time(stamp), Format::time(0), Format::time(kLastStamp));
    }
    if (const Error error = now.check_lead(Format::time(stamp))) return error;
    const Id128 id = Format::pack(stamp, random.next());
    last = stamp;
    return id;
  }

  friend constexpr bool operator<(StampStream a, StampStream b) { return a.last < b.last; }
  // A copy that can run beside the original without making the same IDs.
  [[nodiscard]] constexpr StampStream fork() const { return *this; }
  static constexpr StampStream ending_before(UnixMs time) {
    return {count(time) * Format::kStampsPerMs - 1};
  }
};

using V7Stream = StampStream<V7Format>;
using V6Stream = StampStream<V6Format>;

// Fresh bits in each millisecond, then one more each time. Where the specification fails, when the
// 80 bits overflow, this goes on to the next millisecond.
struct UlidStream {
  Id128 last{};
  // Whether last + 1 is this stream's to give. If not, it starts afresh in a later millisecond.
  bool may_count = false;

  [[nodiscard]] constexpr UnixMs time() const { return ulid_time(last); }

  template <class Random>
  constexpr Result<Id128> next(Now now, Random& random) {
    const bool counts =
        now.time.ms() <= time() && may_count && last < UlidFormat::last_id(count(time()));
    const UnixMs ms = counts ? time() : std::max(now.time.ms(), time() + Millis{1});
    if (ms > kLastMs) return kUnixTimeline.range_error(ms);
    if (const Error error = now.check_lead(ms)) return error;
    last = counts ? Id128{last.high + (last.low == ~0ULL ? 1 : 0), last.low + 1}
                  : UlidFormat::pack(count(ms), {random.next(), random.next()});
    may_count = true;
    return last;
  }

  friend constexpr bool operator<(UlidStream a, UlidStream b) { return a.last < b.last; }
  [[nodiscard]] constexpr UlidStream fork() const { return {last, false}; }
  static constexpr UlidStream ending_before(UnixMs time) {
    return {UlidFormat::last_id(count(time) - 1), false};
  }
};

// The next ID of a stream that all sessions share, above the session's `own` IDs too. The caller
// holds the shared stream's lock. On Fault::past_horizon, `value` is the Unix ms that it needs.
template <class Stream, class Random>
constexpr Result<Id128> next_shared(Stream& shared, Stream& own, UnixMs horizon, Now now,
                                    Random& random) {
  Stream stream = shared < own ? own : shared;
  const auto id = stream.next(now, random);
  if (!id.ok()) return id;
  if (stream.time() > horizon) return Error{Fault::past_horizon, {}, count(stream.time())};
  shared = stream;
  own = stream.fork();
  return id;
}

}  // namespace idgen
