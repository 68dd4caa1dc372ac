// The steps that every poll takes. core/polling/writers.h has the algorithm.
#pragma once

#include <algorithm>

#include "core/polling/writers.h"
#include "pg/polling/snapshot_cache.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// The statement's snapshot, or an error where no poll is possible.
Snapshot polling_snapshot();

// The clock, or any later time that stored Snowflakes may reach.
UnixMs earliest_for_snowflakes();

// A floor for the family's transactions that the snapshot does not see.
UnixMs floor_of_writers(Family family, Snapshot snapshot);

// raise() raises a watermark, and gives its time.
template <class Raise>
UnixMs settled_until(Snapshot snapshot, Question question, Family family, Raise raise) {
  return once_per_statement(snapshot, question, [&] {
    const UnixMs watermark = raise();
    return std::min(watermark, floor_of_writers(family, snapshot));
  });
}

Datum until_datum(UnixMs until);
// The first UUIDv7 or ULID of that time. Both start with the same 48 bits.
Datum first_id_datum(UnixMs until);

}  // namespace idgen::pg
