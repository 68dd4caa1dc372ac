// What one session keeps to make UUIDs and ULIDs, and how a reset of the clock reaches it.
//
// A reset cannot write to other sessions' memory. It leaves a note of when it ran, and a session
// that finds its clock behind reads that note. The session forgets its IDs if the clock was at its
// high before the reset, and the reset's clock was well below that high. So a reset undoes a jump
// forward that came before it, and never a step back that comes after it.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/generators/clock.h"
#include "core/generators/horizon.h"
#include "core/generators/streams.h"
#include "core/units.h"

namespace idgen {

// The streams that follow idgen.ordering.
struct OrderedStreams {
  V7Stream v7;
  UlidStream ulid;

  [[nodiscard]] constexpr UnixMs time() const { return std::max(v7.time(), ulid.time()); }
};

struct Session {
  ClockWatch watch;
  OrderedStreams ordered;
  V7Stream shifted;
  V6Stream v6;
  // When the wall clock last reached a new high, by the monotonic clock.
  SteadyMs highest_at;
  // The time of its latest ID under cluster ordering, which had to wait for the horizon.
  UnixMs in_cluster;
};

// Both clocks, in milliseconds, at the server's last reset. They are zero if there was none.
struct LastReset {
  std::atomic<int64_t> wall{0};
  std::atomic<int64_t> steady{0};
};

// Whether IDs dated `time` came from a clock that was ahead, rather than from borrowing.
constexpr bool is_stale(UnixMs time, UnixMs now) { return time > now + kMaxBorrow; }

inline void obey_reset(Session& session, const LastReset& reset) {
  if (reset.steady == 0 || reset.steady < count(session.highest_at) ||
      !is_stale(session.watch.highest(), unix_ms(reset.wall))) {
    return;
  }
  session.watch.reset();
  session.ordered = {};
  session.shifted = {};
  session.v6 = {};
  session.in_cluster = {};
}

// find_reset() gives a pointer to the LastReset, or null. It is called only while the clock is
// behind, so in good times a session needs no shared memory.
template <class FindReset>
void look_for_reset(Session& session, UnixMs now, FindReset find_reset) {
  if (!is_stale(session.watch.highest(), now)) return;
  if (const LastReset* reset = find_reset()) obey_reset(session, *reset);
}

// Call it with each reading that differs from the watch's highest, before making an ID from that
// reading. It returns what ClockWatch::note() does.
template <class Clocks, class FindReset>
Millis note_reading(Session& session, UnixMs now, Clocks& clocks, FindReset find_reset) {
  look_for_reset(session, now, find_reset);
  if (now > session.watch.highest()) session.highest_at = clocks.steady();
  return session.watch.note(session.watch.highest(), now);
}

}  // namespace idgen
