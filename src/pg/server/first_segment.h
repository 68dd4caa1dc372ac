// The layout of the first shared segment. It is frozen: sessions on older libraries read and write
// these bytes beside ours, and one field out of place would have the two make the same IDs.
//
// What the bytes mean is frozen too, which test/unit/frozen_test.cpp holds to. So are the number of
// slots, the way that a database finds its own, and the locks. New state goes into a later segment:
// see segment.h.
#pragma once

#include <atomic>
#include <cstddef>

#include "core/generators/cluster.h"
#include "core/snowflake/stream.h"
#include "pg/server/headers.h"

namespace idgen::pg {

struct SpinLock {
  slock_t word;

  void acquire() { SpinLockAcquire(&word); }
  void release() { SpinLockRelease(&word); }
};

using ClusterState = Cluster<SpinLock>;

// What a session adds to its slot's `sessions`. Any remainder makes the polls of 0.2.0 fail.
inline constexpr int kPerSession = 1 << 14;

struct DatabaseSlot {
  Oid database = InvalidOid;
  std::atomic<int> sessions{0};
  SnowflakeState state;
};

// It starts on the segment's first cache line, and the slots follow it.
struct alignas(DatabaseSlot) Header {
  ClusterState cluster;
};

// The figures hold wherever 64-bit integers are aligned to 8 bytes. That leaves out 32-bit x86,
// whose layout follows from the same declarations.
struct Aligned {
  int64_t value;
};
#define IDGEN_FROZEN(condition) \
  static_assert(alignof(Aligned) != 8 || (condition), "the first segment's layout is frozen")
#define IDGEN_FROZEN_FIELD(type, field, offset, size) \
  IDGEN_FROZEN(offsetof(type, field) == (offset) && sizeof(type::field) == (size))

IDGEN_FROZEN(sizeof(Header) == 128 && alignof(Header) == 64);
IDGEN_FROZEN_FIELD(Header, cluster, 0, 72);
IDGEN_FROZEN_FIELD(ClusterState, lock, 0, sizeof(slock_t));
IDGEN_FROZEN_FIELD(ClusterState, streams, 8, 32);
IDGEN_FROZEN_FIELD(ClusterState, horizon, 40, 16);
IDGEN_FROZEN_FIELD(ClusterState, reset, 56, 16);
IDGEN_FROZEN_FIELD(OrderedStreams, v7, 0, 8);
IDGEN_FROZEN_FIELD(OrderedStreams, ulid, 8, 24);
IDGEN_FROZEN_FIELD(UlidStream, last, 0, 16);
IDGEN_FROZEN_FIELD(UlidStream, may_count, 16, 1);
IDGEN_FROZEN_FIELD(Id128, high, 0, 8);
IDGEN_FROZEN_FIELD(Id128, low, 8, 8);
IDGEN_FROZEN_FIELD(Horizon, until, 0, 8);
IDGEN_FROZEN_FIELD(Horizon, moved_at, 8, 8);
IDGEN_FROZEN_FIELD(LastReset, wall, 0, 8);
IDGEN_FROZEN_FIELD(LastReset, steady, 8, 8);

IDGEN_FROZEN(sizeof(DatabaseSlot) == 640);
IDGEN_FROZEN_FIELD(DatabaseSlot, database, 0, 4);
IDGEN_FROZEN_FIELD(DatabaseSlot, sessions, 4, 4);
IDGEN_FROZEN_FIELD(DatabaseSlot, state, 64, 576);
IDGEN_FROZEN_FIELD(SnowflakeState, lease, 0, 8);
IDGEN_FROZEN_FIELD(SnowflakeState, renewed_at, 8, 8);
IDGEN_FROZEN_FIELD(SnowflakeState, watch, 16, 16);
// This was padding before 0.3.0. Whatever an old session left there costs one Lease::sync().
IDGEN_FROZEN_FIELD(SnowflakeState, uncommitted_by, 32, 4);
IDGEN_FROZEN_FIELD(SnowflakeState, counters, 64, 512);
IDGEN_FROZEN(SnowflakeState::kCounters == 8);
IDGEN_FROZEN_FIELD(Counter, position, 0, 8);
IDGEN_FROZEN_FIELD(Counter, owner, 8, 8);

#undef IDGEN_FROZEN_FIELD
#undef IDGEN_FROZEN

// A new field can hide in padding, where it moves nothing but old sessions would not keep it up.
// These bindings compile only while each struct has the fields that are listed above.
inline void count_fields(const Header& header, const DatabaseSlot& slot) {
  const auto& [cluster] = header;
  [[maybe_unused]] const auto& [last, may_count] = cluster.streams.ulid;
  [[maybe_unused]] const auto& [lock, streams, horizon, reset] = cluster;
  const auto& [database, sessions, state] = slot;
  const auto& [lease, renewed_at, watch, uncommitted_by, counters] = state;
  [[maybe_unused]] const auto& [position, owner] = counters[0];
}

}  // namespace idgen::pg
