#include "pg/optimizer/column_check.h"

#include "core/formats/layout_parser.h"
#include "pg/optimizer/column_contents.h"
#include "pg/optimizer/compared_columns.h"
#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

// Whether two layouts read every ID alike. A null one is computed, and like no other.
bool same_layout(const char* one, const char* other) {
  if (one == nullptr || other == nullptr) return false;
  const auto first = parse_layout(one);
  const auto second = parse_layout(other);
  if (!first.ok() || !second.ok()) return strcmp(one, other) == 0;
  const Layout& a = first.value;
  const Layout& b = second.value;
  return a.timeline.epoch == b.timeline.epoch && a.timeline.tick == b.timeline.tick &&
         a.time_shift == b.time_shift && a.node_shift == b.node_shift &&
         a.sequence_shift == b.sequence_shift;
}

// The server has filled in the default by now. But the parser gave the call a collation only if an
// argument that was written is text, and `layout` is the only text that these functions take.
bool leaves_layout_out(const FuncExpr& call) { return !OidIsValid(call.inputcollid); }

// The first that fits, or null.
template <class Test>
const Contents* find(const List* columns, Test fits) {
  for (int n = 1; n <= list_length(columns); ++n) {
    const auto* column = item_at<Contents>(columns, n);
    if (fits(column->made)) return column;
  }
  return nullptr;
}

const char* full_name(const Contents& column) {
  return quote_qualified_identifier(column.table, column.name);
}

bool is_bound(const char* name) {
  return strcmp(name, "idgen_snowflake_min") == 0 || strcmp(name, "idgen_snowflake_max") == 0;
}

// The call as it should be, with `cast` after the ID and `added` after the last argument.
const char* right_call(const FuncExpr& call, const char* name, const List* columns,
                       const char* cast, const char* added) {
  const char* schema = FunctionIsVisible(call.funcid)
                           ? nullptr
                           : get_namespace_name(get_func_namespace(call.funcid));
  const char* id = is_bound(name) ? "at" : quote_identifier(item_at<Contents>(columns, 1)->name);
  const char* during = strcmp(name, "idgen_within") == 0 ? ", during" : "";
  return psprintf("%s(%s%s%s%s)", quote_qualified_identifier(schema, name), id, cast, during,
                  added);
}

void check_pollable(const List* columns) {
  const Contents* column = find(columns, [](const DefaultOutput& made) {
    return made.maker == Maker::foreign || made.maker == Maker::unpollable;
  });
  if (column == nullptr) return;
  ereport(
      ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
      errmsg("idgen_settled cannot poll %s, whose values come from %s", full_name(*column),
             column->made.source),
      errdetail("idgen cannot tell when those values are settled, so a poller would skip rows."),
      errhint("Poll by a column whose default is idgen_snowflake(), idgen_uuidv7() or "
              "idgen_ulid()."));
}

void check_not_ulids(const FuncExpr& call, const char* name, const List* columns) {
  const Contents* column =
      find(columns, [](const DefaultOutput& made) { return made.format == Format::ulid; });
  if (column == nullptr) return;
  const Oid ulid = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("ulid"),
                                   ObjectIdGetDatum(get_func_namespace(call.funcid)));
  // A ULID has no microseconds.
  const char* right = strcmp(name, "idgen_timestamp_us") == 0 ? "idgen_timestamp" : name;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("%s would read the ULIDs in %s as UUIDs", name, full_name(*column)),
          errhint("Cast the ID, as in %s.",
                  right_call(call, right, columns, psprintf("::%s", format_type_be(ulid)), "")));
}

const char* layout_hint(const FuncExpr& call, const char* name, const List* columns,
                        const char* layout) {
  if (layout == nullptr) return "Pass the layout that the column's default computes.";
  const Contents* other = find(columns, [&](const DefaultOutput& made) {
    return made.format == Format::snowflake && !same_layout(made.layout, layout);
  });
  if (other != nullptr) {
    return psprintf("Read each column with its own layout. That of %s differs.", full_name(*other));
  }
  const char* added = psprintf(", layout => %s", quote_literal_cstr(layout));
  return psprintf("Pass the layout, as in %s.", right_call(call, name, columns, "", added));
}

void check_layout(const FuncExpr& call, const char* name, const List* columns) {
  const Contents* column = find(columns, [](const DefaultOutput& made) {
    return made.format == Format::snowflake &&
           !same_layout(made.layout, kDefaultPreset.name.data());
  });
  if (column == nullptr) return;
  const char* layout = column->made.layout;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("%s needs the layout of the Snowflakes in %s", name, full_name(*column)),
          errdetail("The call reads layout 'twitter', and the column's default makes %s.",
                    layout == nullptr ? "one that it computes" : quote_literal_cstr(layout)),
          errhint("%s", layout_hint(call, name, columns, layout)));
}

}  // namespace

void check_column(PlannerInfo* root, const FuncExpr& call) {
  // A restore turns this setting off, and then refreshes each materialized view. One from an old
  // dump may hold any call.
  if (root == nullptr || !check_function_bodies) return;
  auto* id = item_at<Node>(call.args, 1);
  const char* name = get_func_name(call.funcid);
  if (is_bound(name)) {
    if (!leaves_layout_out(call)) return;
    return check_layout(call, name, contents_of(*root, columns_compared_with(*root, call.funcid)));
  }
  const bool polls = strcmp(name, "idgen_settled") == 0;
  const bool assumes_twitter = exprType(id) == INT8OID && leaves_layout_out(call);
  // idgen_settled compares a uuid's bits, which is right for a ULID too.
  const bool assumes_uuid = exprType(id) == UUIDOID && !polls;
  if (!polls && !assumes_twitter && !assumes_uuid) return;

  const List* columns = contents_of(*root, source_columns(*root, id));
  if (polls) check_pollable(columns);
  if (assumes_twitter) check_layout(call, name, columns);
  if (assumes_uuid) check_not_ulids(call, name, columns);
}

}  // namespace idgen::pg
