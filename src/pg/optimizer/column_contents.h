// What a column holds, as its default tells. This reads only the catalogs, and locks no table.
#pragma once

#include "pg/optimizer/column_tracing.h"
#include "pg/optimizer/default_output.h"

namespace idgen::pg {

struct Contents {
  Column column{};
  // For messages.
  const char* table = nullptr;
  const char* name = nullptr;
  DefaultOutput made{};
};

// A list of Contents: of these columns, and of the keys that they reference, unless a column's own
// default is idgen's. The plan is made again when any of those tables changes.
List* contents_of(PlannerInfo& root, const List* columns);

}  // namespace idgen::pg
