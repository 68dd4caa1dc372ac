#include "pg/polling/prepared_xacts.h"

#include <algorithm>

#include "pg/polling/xids.h"

namespace idgen::pg {
namespace {

// 0.2.0 has one key for both families.
constexpr uint32 kEitherFamily = 9562;
uint32 key_of(Family family) { return family == Family::snowflakes ? 9563 : 9564; }

// The server leaves this type of lock to modules. Unlike an advisory lock, SQL cannot take one.
// Prepared transactions keep these on disk, so the fields are frozen.
LOCKTAG floor_tag(uint32 key, UnixMs floor) {
  const auto ms = static_cast<uint64_t>(count(floor));
  return {
      MyDatabaseId,   key, static_cast<uint32>(ms >> 16), static_cast<uint16>(ms), LOCKTAG_USERLOCK,
      USER_LOCKMETHOD};
}

UnixMs lowest_locked_floor(Family family) {
  UnixMs lowest = kNoFloor;
  const LockData* locks = GetLockStatusData();
  for (int i = 0; i < locks->nelements; ++i) {
    const LOCKTAG& tag = locks->locks[i].locktag;
    const UnixMs floor = unix_ms(int64_t{tag.locktag_field3} << 16 | tag.locktag_field4);
    for (const uint32 key : {key_of(family), kEitherFamily}) {
      const LOCKTAG ours = floor_tag(key, floor);
      if (memcmp(&tag, &ours, sizeof(tag)) == 0) lowest = std::min(lowest, floor);
    }
  }
  return lowest;
}

}  // namespace

void lock_floor_for_prepare(Family family, UnixMs floor) {
  const LOCKTAG tag = floor_tag(key_of(family), floor);
  (void)LockAcquire(&tag, ShareLock, false, false);
}

UnixMs floor_of_recovered_xacts(Family family, Xid first, Snapshot snapshot) {
  if (max_prepared_xacts == 0) return kNoFloor;
  const Xid next = next_xid();
  const auto is_old = [&](TransactionId xid) { return widen(xid, next) < first; };
  const TransactionId* begin = snapshot->xip;
  const TransactionId* end = begin + snapshot->xcnt;
  if (std::none_of(begin, end, is_old)) return kNoFloor;

  const UnixMs floor = lowest_locked_floor(family);
  // One that has ended since the snapshot has taken its lock with it.
  const bool lost = std::any_of(begin, end, [&](TransactionId xid) {
    return is_old(xid) && !TransactionIdIsInProgress(xid);
  });
  return lost ? kUnknownFloor : floor;
}

}  // namespace idgen::pg
