// One family's WriterSlots in shared memory.
#pragma once

#include <atomic>

#include "core/polling/writers.h"
#include "pg/polling/xids.h"
#include "pg/server/headers.h"

namespace idgen::pg {

inline int writer_count() { return max_backends() + max_prepared_xacts; }

// Its layout is frozen: the second segment starts with one.
struct WritersHeader {
  std::atomic<int> used{0};
  std::atomic<Xid> first_xid{Xid::none};
};

// Not for a standby. A claim needs AddinShmemInitLock, which sessions on 0.2.0 take too.
struct WriterSlots {
  WriterPool pool;
  // Every transaction that was prepared before the server started has a lower ID.
  Xid first_xid = Xid::none;

  WriterSlots(WritersHeader& header, WriterSlot* slots) : pool(slots, writer_count(), header.used) {
    // The earlier it is set, the fewer transactions pass for prepared ones.
    if (header.first_xid == Xid::none)
      header.first_xid.compare_exchange_strong(first_xid, next_xid());
    first_xid = header.first_xid;
  }
};

}  // namespace idgen::pg
