#include "pg/server/settings.h"

#include <unistd.h>

#include "core/snowflake/node_map.h"
#include "pg/server/errors.h"

namespace idgen::pg {

Settings settings;

namespace {

int node_id = -1;
char* node_map = nullptr;
int max_clock_lead = -1;
bool defining = false;
// Until the module is loaded, a client, a role or a database can give the map a value. The server
// then drops that value, but the configuration's is lost with it.
bool map_was_hidden = false;

const config_enum_entry kOrderings[] = {{"backend", kBackendOrdering, false},
                                        {"cluster", kClusterOrdering, false},
                                        {nullptr, 0, false}};

const char* host_name() {
  static char name[256];
  if (gethostname(name, sizeof(name) - 1) != 0) {
    ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not get the host name: %m"));
  }
  return name;
}

void forget_node() {
  settings.node = -1;
  ++settings.node_version;
}

bool accept_node_map(char** value, void** /*extra*/, GucSource /*source*/) {
  // A map that the configuration already held is kept even if it is wrong, and choose_node()
  // reports it. Refused here, it would leave idgen.node_id in force, perhaps on every server.
  if (defining || InitializingParallelWorker || trim(*value).empty()) return true;
  const Error error = check_node_map(*value);
  if (error) GUC_check_errdetail("%s", explain(error, {Syntax::node_map, *value}));
  return !error;
}

[[noreturn]] void fail_without_node(NodeChoice choice) {
  if (choice.setting != nullptr) {
    const bool listed = static_cast<bool>(choice.obstacle);
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("%s", listed ? "idgen.node_map has no node for this server"
                            : "this server is not listed in idgen.node_map"),
        errdetail("Its host name is \"%s\" and its port is %d.%s%s", host_name(), PostPortNumber,
                  listed ? " " : "", listed ? explain(choice.obstacle, {}) : ""),
        errhint("Add \"%s:%d=N\" to the map, with a node of its own, and reload.", host_name(),
                PostPortNumber));
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("this server has no Snowflake node"),
          errdetail("Neither idgen.node_id nor idgen.node_map is set."),
          // Any number here would be copied to every server that shows the error.
          errhint("Choose a number N that no other primary or Citus worker has. "
                  "As a superuser, run one by one: LOAD 'idgen'; ALTER SYSTEM SET idgen.node_id = "
                  "N; SELECT pg_reload_conf();"));
}

}  // namespace

void define_settings() {
  map_was_hidden = setting_source("idgen.node_map") > PGC_S_ARGV;
  defining = true;
  // PGC_SIGHUP keeps a node out of ALTER DATABASE and ALTER ROLE, and so out of dumps.
  DefineCustomIntVariable(
      "idgen.node_id", "Sets this server's Snowflake node.", "-1 means none.", &node_id, -1, -1,
      INT32_MAX, PGC_SIGHUP, 0, nullptr, [](int, void*) { forget_node(); }, nullptr);
  DefineCustomStringVariable(
      "idgen.node_map", "Picks this server's Snowflake node by host name and port.",
      "A list of host=node and host:port=node. A * in a host stands for a number, which is added "
      "to the node. It overrides idgen.node_id.",
      &node_map, "", PGC_SIGHUP, 0, accept_node_map, [](const char*, void*) { forget_node(); },
      nullptr);
  DefineCustomIntVariable(
      "idgen.max_clock_lead", "Sets how far an ID's time may lead the clock before an error.",
      "-1 means no limit.", &max_clock_lead, -1, -1, INT32_MAX, PGC_USERSET, GUC_UNIT_MS, nullptr,
      [](int ms, void*) { settings.max_lead = ms < 0 ? Millis::max() : Millis{ms}; }, nullptr);
  DefineCustomEnumVariable(
      "idgen.ordering", "Sets whether UUIDv7 and ULID increase per session or per server.", nullptr,
      &settings.ordering, kBackendOrdering, kOrderings, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  reserve_setting_prefix("idgen");
  defining = false;
}

const char* ordering_name() { return kOrderings[settings.ordering].name; }

NodeChoice choose_node() {
  if (map_was_hidden) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("idgen.node_map was set outside the server's configuration"),
            errhint("Remove it from the connection's options, the role and the database, and "
                    "connect again."));
  }
  if (!trim(node_map).empty()) {
    if (const Error error = check_node_map(node_map)) fail(error, {Syntax::node_map, node_map});
    const auto found = find_node(node_map, {host_name(), PostPortNumber});
    return {"idgen.node_map", found.value, found.error};
  }
  if (node_id >= 0) return {"idgen.node_id", static_cast<NodeId>(node_id)};
  return {nullptr, std::nullopt};
}

NodeId own_node() {
  if (unlikely(settings.node < 0)) {
    const NodeChoice choice = choose_node();
    if (!choice.node) fail_without_node(choice);
    settings.node = static_cast<int32_t>(*choice.node);
  }
  return NodeId{settings.node};
}

bool is_mapped(NodeId node) {
  static uint32_t version = 0;
  static std::optional<NodeId> mapped;
  if (version != settings.node_version) {
    // A call that passes a node works whatever the map is.
    const bool usable = !trim(node_map).empty() && !map_was_hidden && !check_node_map(node_map);
    mapped = usable ? choose_node().node : std::nullopt;
    version = settings.node_version;
  }
  return mapped == node;
}

IDGEN_FUNCTION(idgen_node_id) { PG_RETURN_INT32(static_cast<int32_t>(own_node())); }

}  // namespace idgen::pg
