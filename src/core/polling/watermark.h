// A watermark is a time that no later ID lies before. A poll sets one by raising the streams.
//
// It stands at the clock, or at the latest ID if IDs lead the clock. That ID's tick is still open,
// so its row cannot settle. A poller therefore closes the tick, and gives up what is left of it.
//
// A database's Snowflakes have one watermark, and the cluster's streams another. One for both would
// carry a lead from one database to all the others, and onto UUIDs, which lose it at a restart.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/generators/cluster.h"
#include "core/snowflake/stream.h"
#include "core/units.h"

namespace idgen {

// Lets polls close ticks at half the pace of the monotonic clock. However often they come, IDs that
// lead the clock still fall back to it.
class RateLimit {
 public:
  Millis take(SteadyMs now) {
    SteadyMs last = last_.load();
    const Millis span = (now - last) / 2;
    return span > Millis{0} && last_.compare_exchange_strong(last, now) ? span : Millis{0};
  }

 private:
  std::atomic<SteadyMs> last_{SteadyMs{}};
};

// One database's state, beside its SnowflakeState.
struct PollState {
  RateLimit rate_limit;
  // The end of the latest tick that holds a Snowflake. A counter does not show its tick's length.
  std::atomic<UnixMs> tick_end{UnixMs{}};
};

class Watermark {
 public:
  // `earliest` is the clock, or any later time that stored IDs may reach.
  Watermark(UnixMs earliest, const SnowflakeState& state, const PollState& polls)
      : free_until_(earliest) {
    for (const Counter& counter : state.counters) {
      const uint64_t position = counter.position.load();
      include(position_time(position), position_time(position + 1));
    }
    past_all_ = std::max(past_all_, polls.tick_end.load());
  }

  // A column may hold both UUIDv7s and ULIDs, so they share a watermark.
  template <class Lock>
  Watermark(UnixMs earliest, Cluster<Lock>& cluster) : free_until_(earliest) {
    const auto [v7, ulid] = shared_streams(cluster);
    include(v7.time(), V7Format::time(v7.last + 1));
    include(ulid.time(), ulid.time() + Millis{ulid.may_count ? 0 : 1});
  }

  // Picks the watermark's time. It holds once the caller has raised every source to it.
  UnixMs place(RateLimit& rate_limit, SteadyMs steady) const {
    UnixMs time = free_until_;
    if (past_all_ > time) time = std::min(past_all_, time + rate_limit.take(steady));
    return std::clamp(time, unix_ms(1), kLastMs);
  }

 private:
  // The time of a source's last ID, and the earliest that its next could have.
  void include(UnixMs last, UnixMs next) {
    past_all_ = std::max(past_all_, last + Millis{1});
    free_until_ = std::max(free_until_, next);
  }

  // A watermark up to here takes no IDs from the source that is furthest ahead.
  UnixMs free_until_;
  // A watermark from here on lies past every ID so far.
  UnixMs past_all_{};
};

// The lease stays as it is. It catches up with the next Snowflake: see Lease::follow_polls().
inline void raise_to_watermark(SnowflakeState& state, UnixMs watermark) {
  state.raise_counters(watermark - Millis{1});
}

template <class Lock>
void raise_to_watermark(Cluster<Lock>& cluster, UnixMs watermark, SteadyMs steady) {
  const V7Stream v7{count(watermark) * V7Format::kStampsPerMs - 1};
  const UlidStream ulid{UlidFormat::last_id(count(watermark) - 1), false};
  cluster.lock.acquire();
  cluster.streams = {std::max(cluster.streams.v7, v7), std::max(cluster.streams.ulid, ulid)};
  // No writer must wait for the horizon to cover this distance. It counts against the time that the
  // horizon has saved up, as any other move does.
  if (Horizon& horizon = cluster.horizon; watermark > horizon.until) {
    horizon = {watermark, std::min(steady, horizon.moved_at + (watermark - horizon.until))};
  }
  cluster.lock.release();
}

}  // namespace idgen
