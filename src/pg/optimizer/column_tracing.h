// Finds the columns of tables that a value in a query comes from.
#pragma once

#include "pg/server/headers.h"

namespace idgen::pg {

struct Column {
  Oid table;
  AttrNumber number;
};

// A list of Column. It sees through subqueries, joins and all else that hands a value on unchanged,
// such as a cast or max(). It is empty for a value that is computed, and whenever the server is
// simplifying an expression whose Vars may not be those of root's query.
List* source_columns(const PlannerInfo& root, Node* value);

// The operand of a cast that keeps a value's bits or its number. Null for any other node.
Node* cast_operand(Node* node);

}  // namespace idgen::pg
