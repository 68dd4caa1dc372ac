// A watermark is a time that no later transaction's IDs lie before. Polls raise it, and each
// transaction moves its stream up to it before its first ID.
//
// It stands at the clock, or at the latest ID if IDs lead the clock. That ID's tick is still open,
// so its row cannot settle. A poll therefore closes the tick, and gives up what is left of it.
//
// A database has one watermark for each layout of Snowflakes, and one for UUIDv7s and ULIDs, which
// a column may mix. One for all would carry a lead from any of them to the others.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/formats/layout.h"
#include "core/generators/horizon.h"
#include "core/generators/session.h"
#include "core/snowflake/lease.h"
#include "core/snowflake/stream.h"
#include "core/units.h"

namespace idgen {

// Lets polls close ticks at half the pace of the monotonic clock. However often they come, IDs that
// lead the clock still fall back to it.
class RateLimit {
 public:
  // `free_until` takes no IDs from any stream, and `past_all` lies past every ID so far.
  UnixMs place(UnixMs free_until, UnixMs past_all, SteadyMs now) {
    const UnixMs time =
        past_all > free_until ? std::min(past_all, free_until + take(now)) : free_until;
    return std::clamp(time, unix_ms(1), kLastMs);
  }

 private:
  Millis take(SteadyMs now) {
    SteadyMs last = last_.load();
    const Millis span = std::min((now - last) / 2, kMaxBorrow);
    return span > Millis{0} && last_.compare_exchange_strong(last, now) ? span : Millis{0};
  }

  std::atomic<SteadyMs> last_{SteadyMs{}};
};

// A reset leaves a watermark alone unless it leads by this much, as none does under a sound clock.
inline constexpr Millis kStaleWatermark = kResetLead + kMaxBorrow;

struct alignas(kCacheLine) Watermark {
  std::atomic<UnixMs> time{UnixMs{}};
  RateLimit rate_limit;

  // The arguments are those of RateLimit::place().
  UnixMs raise(UnixMs free_until, UnixMs past_all, SteadyMs steady) {
    const UnixMs placed = rate_limit.place(std::max(free_until, time.load()), past_all, steady);
    raise_to(time, placed);
    return placed;
  }
};

// For UUIDv7s and ULIDs. Their streams are in each session's own memory, so a transaction that has
// stored some says how far it got.
struct UuidWatermark : Watermark {
  // The latest ID's time, but at most kMaxBorrow past a reading of the clock. A session that
  // outruns the clock waits for nobody, and must not take the others along all the way.
  std::atomic<UnixMs> borrowed{UnixMs{}};
  // The time of the latest ID beyond that limit.
  std::atomic<UnixMs> outrun{UnixMs{}};

  void note_stored(const Session& session) {
    const UnixMs reached = session.ordered.time();
    const UnixMs limit = std::max(session.watch.highest() + kMaxBorrow, session.in_cluster);
    if (reached > limit) raise_to(outrun, reached);
    raise_to(borrowed, std::min(reached, limit));
  }

  UnixMs poll(UnixMs now, SteadyMs steady) {
    const UnixMs free_until = borrowed.load();
    return raise(std::max(now, free_until), std::max(free_until, outrun.load()) + Millis{1},
                 steady);
  }
};

// Has the stream's next ID be dated `watermark` or later. If that is far ahead, the session counts
// it as a reading of its clock: it warns, cluster ordering does not wait, and a reset applies.
template <class Stream, class Clocks>
void follow_watermark(Session& session, Stream& stream, UnixMs watermark, Clocks& clocks) {
  if (watermark <= stream.time()) return;
  stream = Stream::ending_before(watermark);
  if (!is_stale(watermark - kMaxBorrow, session.watch.highest())) return;
  session.watch.observe(watermark - kMaxBorrow);
  session.highest_at = clocks.steady();
}

// Layouts that put a time into the same bits can be polled in one column, so they share a
// watermark.
constexpr uint64_t watermark_key(const Layout& layout) {
  const Timeline& line = layout.timeline;
  // An epoch has 48 bits, a tick 10 and a shift 6.
  return static_cast<uint64_t>(count(line.epoch)) << 16 |
         static_cast<uint64_t>(line.tick.count() << 6 | layout.time_shift);
}

// One database's watermarks for Snowflakes.
class LayoutWatermarks {
 public:
  static constexpr size_t kCount = 8;

  // Call it when a stream is opened. It gives the place of the layout's watermark.
  size_t add(const SnowflakeStream& stream) {
    Place& place = place_of(stream.layout());
    place.counters |= 1U << stream.counter_index();
    return static_cast<size_t>(&place - places_);
  }

  Watermark& operator[](size_t place) { return places_[place]; }

  // `earliest` is the clock, or any later time that stored IDs may reach.
  UnixMs poll(const Layout& layout, const SnowflakeState& state, UnixMs earliest, SteadyMs steady) {
    Place& place = place_of(layout);
    const Timeline& line = layout.timeline;
    UnixMs free_until = behind_all(state, earliest);
    UnixMs past_all{};
    for (size_t n = 0; n < SnowflakeState::kCounters; ++n) {
      if ((place.counters >> n & 1) == 0) continue;
      const uint64_t position = state.counters[n].position.load();
      free_until = std::max(free_until, position_time(position + 1));
      past_all = std::max(past_all, line.start_of(line.nearest_tick(position_time(position)) + 1));
    }
    // A layout whose epoch is still to come has no IDs.
    return place.raise(free_until, past_all > line.epoch ? past_all : UnixMs{}, steady);
  }

  // For every layout at once. It closes no tick, so it slows none.
  UnixMs poll_all(const SnowflakeState& state, UnixMs earliest) {
    const UnixMs time = std::min(behind_all(state, earliest), kLastMs);
    for (Place& place : places_) raise_to(place.time, time);
    return time;
  }

  // Gives up whatever a clock that was ahead has left here.
  void reset(UnixMs now) {
    for (Place& place : places_) {
      if (place.time.load() > now + kStaleWatermark) place.time = now;
    }
  }

 private:
  struct Place : Watermark {
    // See snowflake/stream_key.h.
    std::atomic<uint64_t> owner{0};
    // A bit for each counter that the layout uses.
    std::atomic<uint32_t> counters{0};
  };

  Place& place_of(const Layout& layout) { return place_for(places_, watermark_key(layout)); }

  // A start or a restore moves every counter, also those that no stream has opened yet.
  static UnixMs behind_all(const SnowflakeState& state, UnixMs earliest) {
    uint64_t lowest = UINT64_MAX - 1;
    for (const Counter& counter : state.counters)
      lowest = std::min(lowest, counter.position.load());
    return std::max(earliest, position_time(lowest + 1));
  }

  Place places_[kCount];
};

}  // namespace idgen
