// Columns of a relation with one row, changed in place. It may be a table, a materialized view or a
// sequence. These columns and all before them hold 64 bits.
//
// A change goes through WAL, so it reaches standbys and backups ahead of every row that relies on
// it. Every snapshot sees it, a rollback keeps it, and logical decoding ignores it. It fires no
// trigger, and needs no privilege and no transaction ID.
//
// The caller's lock on the relation must keep out whatever rewrites it.
#pragma once

#include <optional>

#include "pg/server/headers.h"

namespace idgen::pg {

struct InplaceRow {
  int64_t first;
  int64_t second;
};

// The values of InplaceRow that count, and where the first of them is.
struct InplaceColumns {
  AttrNumber first = 1;
  int count = 2;
};

// A restore with triggers disabled adds rows. This gives the one whose `first` is highest.
std::optional<InplaceRow> read_inplace(Oid relation, InplaceColumns columns = {});

// Overwrites every row, or gives an empty table one. Returns the change's position in WAL.
XLogRecPtr write_inplace(Oid relation, InplaceRow row, InplaceColumns columns = {});

// Whether this transaction has created or rewritten the relation, so that a rollback would take
// such a change away after all.
bool is_uncommitted(Oid relation);

}  // namespace idgen::pg
