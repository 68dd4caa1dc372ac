#include "pg/optimizer/default_output.h"

#include <string_view>

#include "core/formats/layout.h"
#include "pg/optimizer/column_tracing.h"
#include "pg/optimizer/nodes.h"

namespace idgen::pg {
namespace {

struct Generator {
  std::string_view name;
  int arguments;
  Maker maker;
  Format format;
};

// A Snowflake's layout is its generator's last argument. Any other VOLATILE function of idgen's is
// a generator that polling does not cover.
constexpr Generator kGenerators[] = {
    {"idgen_uuidv7", 0, Maker::pollable, Format::other},
    {"idgen_typeid", 1, Maker::pollable, Format::other},
    {"idgen_ulid", 0, Maker::pollable, Format::ulid},
    {"idgen_ulid_at", 1, Maker::unpollable, Format::ulid},
    {"idgen_snowflake", 2, Maker::pollable, Format::snowflake},
    {"idgen_snowflake_from", 4, Maker::unpollable, Format::snowflake},
    {"idgen_last_snowflake", 0, Maker::none, Format::other},
};

// A stored call has its arguments as they were written: perhaps by name, and with no defaults.
Node* argument_at(const FuncExpr& call, int place) {
  for (int n = 1; n <= list_length(call.args); ++n) {
    auto* argument = item_at<Node>(call.args, n);
    const auto* named = node_as<NamedArgExpr>(argument, T_NamedArgExpr);
    if (named == nullptr && n == place) return argument;
    if (named != nullptr && named->argnumber + 1 == place) {
      return reinterpret_cast<Node*>(named->arg);
    }
  }
  return nullptr;
}

const char* layout_in(Node* argument) {
  if (argument == nullptr) return kDefaultPreset.name.data();
  while (Node* operand = cast_operand(argument)) argument = operand;
  const auto* layout = node_as<Const>(argument, T_Const);
  if (layout == nullptr || layout->constisnull) return nullptr;
  return TextDatumGetCString(layout->constvalue);
}

DefaultOutput own_output(const FuncExpr& call, const FormData_pg_proc& function) {
  for (const Generator& generator : kGenerators) {
    if (generator.name != NameStr(function.proname)) continue;
    if (generator.arguments != function.pronargs) continue;
    const bool has_layout = generator.format == Format::snowflake;
    return {generator.maker, nullptr, generator.format,
            has_layout ? layout_in(argument_at(call, function.pronargs)) : nullptr};
  }
  return {function.provolatile == PROVOLATILE_VOLATILE ? Maker::unpollable : Maker::none};
}

bool is_pgedge(const FormData_pg_proc& function) {
  return strcmp(NameStr(function.proname), "nextval") == 0 &&
         function.pronamespace == get_namespace_oid("snowflake", true);
}

// For a function in C, or one whose body is text.
DefaultOutput function_output(const FuncExpr& call, HeapTuple row) {
  if (call.funcid == F_NEXTVAL) return {Maker::foreign, "a sequence"};
  const auto& function = *reinterpret_cast<Form_pg_proc>(GETSTRUCT(row));
  bool absent = false;
  char* body = TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &absent));
  for (char* c = body; *c != '\0'; ++c) *c = static_cast<char>(pg_ascii_tolower(*c));
  const char* mention = strstr(body, "idgen_");
  // The body of a function in C is its symbol.
  if (mention == body && function.prolang == ClanguageId) return own_output(call, function);

  DefaultOutput output;
  if (function.provolatile == PROVOLATILE_VOLATILE) output.maker = Maker::foreign;
  if (mention != nullptr) output.maker = Maker::opaque;
  if (is_pgedge(function)) return {output.maker, nullptr, Format::snowflake, "pgedge"};
  return output;
}

struct Search {
  DefaultOutput output;
  List* entered = NIL;  // the functions whose bodies were searched
};

// Looks at every call in an expression, and in the SQL-standard bodies of the functions it calls.
bool search_calls(Node* node, void* context) {
  if (node == nullptr) return false;
  Search& search = *static_cast<Search*>(context);
  const auto again = tree_callback(search_calls);
  if (auto* query = node_as<Query>(node, T_Query)) {
    return query_tree_walker(query, again, context, 0);
  }
  const auto* call = node_as<FuncExpr>(node, T_FuncExpr);
  HeapTuple row =
      call == nullptr ? nullptr : SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
  if (row != nullptr) {
    Node* body = stored_tree(PROCOID, row, Anum_pg_proc_prosqlbody);
    DefaultOutput output = body == nullptr ? function_output(*call, row) : DefaultOutput{};
    ReleaseSysCache(row);
    if (output.maker > search.output.maker) {
      if (output.source == nullptr) output.source = format_procedure(call->funcid);
      search.output = output;
    }
    if (body != nullptr && !list_member_oid(search.entered, call->funcid)) {
      search.entered = lappend_oid(search.entered, call->funcid);
      // The list has the walker call this function for the body itself.
      expression_tree_walker(reinterpret_cast<Node*>(lappend(NIL, body)), again, context);
    }
  }
  return expression_tree_walker(node, again, context);
}

}  // namespace

DefaultOutput output_of(Node* expression) {
  Search search;
  search_calls(expression, &search);
  return search.output;
}

}  // namespace idgen::pg
