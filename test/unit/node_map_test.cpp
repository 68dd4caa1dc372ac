#include "core/node_map.h"

#include "support.h"

namespace idgen {
namespace {

TEST(NodeMap, ThePortWinsInEitherOrder) {
  for (const char* map : {"db1=1, db2=2, db2:5433=3", "DB2 : 5433 = 3,db2=2,db1=1"}) {
    EXPECT_EQ(good(find_node(map, {"db1", 5433})), NodeId{1});
    EXPECT_EQ(good(find_node(map, {"db2", 5432})), NodeId{2});
    EXPECT_EQ(good(find_node(map, {"db2", 5433})), NodeId{3});
    EXPECT_EQ(good(find_node(map, {"db1.east", 5432})), std::nullopt);
  }
}

TEST(NodeMap, ChecksEveryEntry) {
  for (const char* map : {"a=1,", "a=1, b", "a=1, =2", "a=-1", "a:0=1", "a:65536=1", "a b=1"}) {
    EXPECT_EQ(find_node(map, {"a", 1}).error.fault, Fault::bad_entry) << map;
  }
  EXPECT_EQ(find_node("a=1, b=2, A=3", {}).error.fault, Fault::repeated_server);
  EXPECT_EQ(find_node("a=1, b=2, c=1", {}).error.part, "c=1");
  EXPECT_EQ(find_node(std::string(9000, 'a'), {}).error.fault, Fault::too_long);
}

}  // namespace
}  // namespace idgen
