// The lease as 0.1.0 and 0.2.0 stored it: in their dumps, and in a database that has not been
// updated. Sessions on those libraries may be writing it beside us. All values are Unix ms.
#pragma once

#include "core/snowflake/stored_lease.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// The sequence idgen_lease, which dumps set. InvalidOid if it is gone.
Oid find_dumped_sequence();

// The lease in that sequence, or zero. The caller has locked it.
UnixMs read_dumped_sequence(Oid sequence);

// The caller has locked these relations.
struct OldLease {
  // The sequence idgen_lease_own. In 0.1.0 it holds the lease.
  Oid own_sequence = InvalidOid;
  // The materialized view that holds the lease in 0.2.0, or InvalidOid.
  Oid view = InvalidOid;
  // Whether a refresh keeps us from the view, so that the sequence stands in.
  bool view_is_busy = false;

  static OldLease find(Oid view);

  [[nodiscard]] StoredLease read() const;
  [[nodiscard]] XLogRecPtr write(const StoredLease& stored) const;
};

}  // namespace idgen::pg
