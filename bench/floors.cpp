// The least that a generator can cost: a function that only counts, and one that also reads the
// clock. Each comes by value, as a bigint is returned, and by reference, as a uuid is. A Snowflake
// must also take its turn among the sessions.
#include <algorithm>
#include <atomic>
#include <ctime>

#include "pg/server/datum.h"

namespace {

uint64_t counter = 0;

uint64_t clock_and_count() {
  timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return ++counter + static_cast<uint64_t>(time.tv_nsec);
}

}  // namespace

extern "C" {
PG_MODULE_MAGIC;
}

IDGEN_FUNCTION(counter_bigint) { return UInt64GetDatum(++counter); }
IDGEN_FUNCTION(clock_bigint) { return UInt64GetDatum(clock_and_count()); }
IDGEN_FUNCTION(counter_uuid) { return idgen::pg::id_datum({0, ++counter}); }
IDGEN_FUNCTION(clock_uuid) { return idgen::pg::id_datum({0, clock_and_count()}); }

IDGEN_FUNCTION(swap_bigint) {
  static std::atomic<uint64_t> shared{0};
  const uint64_t now = clock_and_count();
  uint64_t last = shared.load();
  const uint64_t next = std::max(last + 1, now);
  shared.compare_exchange_strong(last, next);
  return UInt64GetDatum(next);
}
