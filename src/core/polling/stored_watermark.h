// Carries a database's UuidWatermark over a restart or a failover, whose clock may be behind.
//
// A poll gives no answer past the time on disk, and the first writer after a start takes that time
// as the watermark. So only a database that is polled pays for this: one flush a second.
//
// A Store is as in snowflake/lease.h, and holds the time in StoredLease::until.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/generators/clock.h"
#include "core/generators/horizon.h"
#include "core/polling/watermark.h"
#include "core/snowflake/lease.h"
#include "core/units.h"

namespace idgen {

class StoredWatermark : public UuidWatermark {
 public:
  // Call it before a session's first ID or poll. read() gives the time on disk.
  template <class Read>
  void load(Read read) {
    if (loaded_) return;
    raise_to(time, read());
    loaded_ = true;
  }

  // Returns once the disk has `until` or a later time, and so has the standby if it is asked for.
  template <class Store>
  void store(UnixMs until, Store& store, Standby standby) {
    if (until <= (standby == Standby::wait ? on_standby_ : on_disk_).load()) return;
    uint64_t position = 0;
    store.locked([&] {
      const UnixMs stored = store.read().until;
      until = stored >= until ? stored : std::min(until + kMaxBorrow, kLastMs);
      // Even if it is there already, because only a write tells how far to flush.
      position = store.write({until});
    });
    store.flush(position);
    raise_to(on_disk_, until);
    if (standby == Standby::wait && store.wait_for_standby(position)) raise_to(on_standby_, until);
  }

  // For when the row may have gone back.
  void forget_stored() { on_disk_ = on_standby_ = UnixMs{}; }

  // Gives up whatever a clock that was ahead has left here.
  template <class Store>
  void reset(UnixMs now, Store& store) {
    const UnixMs limit = now + kStaleWatermark;
    uint64_t position = 0;
    store.locked([&] {
      if (store.read().until > limit + kMaxBorrow) position = store.write({now + kMaxBorrow});
      for (std::atomic<UnixMs>* value : {&time, &borrowed, &outrun}) {
        if (value->load() > limit) *value = now;
      }
      forget_stored();
    });
    store.flush(position);
  }

 private:
  std::atomic<bool> loaded_{false};
  std::atomic<UnixMs> on_disk_{UnixMs{}};
  std::atomic<UnixMs> on_standby_{UnixMs{}};
};

}  // namespace idgen
