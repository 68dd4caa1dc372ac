#include "pg/polling/prepared_xacts.h"

#include <algorithm>

#include "pg/polling/xids.h"
#include "pg/server/shared_state.h"

namespace idgen::pg {
namespace {

// The server leaves this type of lock to modules. Unlike an advisory lock, SQL cannot take one.
// Prepared transactions keep these on disk, so the fields are frozen.
LOCKTAG floor_tag(UnixMs floor) {
  constexpr uint32 kIdgen = 9562;
  const auto ms = static_cast<uint64_t>(count(floor));
  return {MyDatabaseId,     kIdgen,         static_cast<uint32>(ms >> 16), static_cast<uint16>(ms),
          LOCKTAG_USERLOCK, USER_LOCKMETHOD};
}

UnixMs lowest_locked_floor() {
  UnixMs lowest = kNoFloor;
  const LockData* locks = GetLockStatusData();
  for (int i = 0; i < locks->nelements; ++i) {
    const LOCKTAG& tag = locks->locks[i].locktag;
    const UnixMs floor = unix_ms(int64_t{tag.locktag_field3} << 16 | tag.locktag_field4);
    const LOCKTAG ours = floor_tag(floor);
    if (memcmp(&tag, &ours, sizeof(tag)) == 0) lowest = std::min(lowest, floor);
  }
  return lowest;
}

}  // namespace

void lock_floor_for_prepare(UnixMs floor) {
  const LOCKTAG tag = floor_tag(floor);
  (void)LockAcquire(&tag, ShareLock, false, false);
}

UnixMs floor_of_recovered_xacts(Snapshot snapshot) {
  if (max_prepared_xacts == 0) return kNoFloor;
  const Xid next = next_xid();
  const Xid first = first_tracked_xid();
  const auto is_old = [&](TransactionId xid) { return widen(xid, next) < first; };
  const TransactionId* begin = snapshot->xip;
  const TransactionId* end = begin + snapshot->xcnt;
  if (std::none_of(begin, end, is_old)) return kNoFloor;

  const UnixMs floor = lowest_locked_floor();
  // One that has ended since the snapshot has taken its lock with it.
  const bool lost = std::any_of(begin, end, [&](TransactionId xid) {
    return is_old(xid) && !TransactionIdIsInProgress(xid);
  });
  return lost ? kUnknownFloor : floor;
}

}  // namespace idgen::pg
