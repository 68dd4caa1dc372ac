// Transactions and snapshots, as core/polling/commit_history.h takes them.
#pragma once

#include <cstdint>

#include "core/polling/commit_history.h"
#include "pg/server/headers.h"

namespace idgen::pg {

inline Xid own_xid() { return Xid{U64FromFullTransactionId(GetTopFullTransactionIdIfAny())}; }
inline Xid next_xid() { return Xid{U64FromFullTransactionId(ReadNextFullTransactionId())}; }

// For an ID that is still in use, and so less than 2^31 behind `next`.
inline Xid widen(TransactionId xid, Xid next) {
  const auto full = static_cast<uint64_t>(next);
  return Xid{full - (static_cast<TransactionId>(full) - xid)};
}

// The server would take a very old ID for a newer one with the same low bits.
inline bool is_running(Xid xid) {
  const uint64_t age = static_cast<uint64_t>(next_xid()) - static_cast<uint64_t>(xid);
  return age <= INT32_MAX && TransactionIdIsInProgress(static_cast<TransactionId>(xid));
}

// Whether a transaction had ended when the snapshot was taken.
class XidVisible {
 public:
  explicit XidVisible(Snapshot snapshot)
      : snapshot_(snapshot), xmin_(widen(snapshot->xmin, next_xid())) {}

  bool operator()(Xid xid) const {
    return xid < xmin_ || !XidInMVCCSnapshot(static_cast<TransactionId>(xid), snapshot_);
  }

 private:
  Snapshot snapshot_;
  Xid xmin_;
};

}  // namespace idgen::pg
