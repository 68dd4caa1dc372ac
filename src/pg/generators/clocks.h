// The system's clocks, as the core takes them.
#pragma once

#include <ctime>

#include "core/generators/clock.h"
#include "core/units.h"
#include "pg/server/headers.h"
#include "pg/server/settings.h"

namespace idgen::pg {

struct Clocks {
  // Not CLOCK_REALTIME_COARSE: it lags by milliseconds, so an ID could predate now().
  static Now now() { return {read(CLOCK_REALTIME), settings.max_lead}; }
  static SteadyMs steady() { return SteadyMs{read(CLOCK_MONOTONIC).ms().time_since_epoch()}; }

 private:
  static WallTime read(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return {time.tv_sec, static_cast<uint32_t>(time.tv_nsec)};
  }
};

// Takes what ClockWatch::note() returned.
void warn_if_behind(Millis step_back);

// Reads the clock for an ID.
inline Now watched_now(ClockWatch& watch) {
  const UnixMs highest = watch.highest();
  const Now now = Clocks::now();
  if (now.time.ms() != highest) warn_if_behind(watch.note(highest, now.time.ms()));
  return now;
}

// Sleeps, and lets a cancel or a shutdown through.
void wait_for(Millis span, uint32_t wait_event = PG_WAIT_EXTENSION);

}  // namespace idgen::pg
