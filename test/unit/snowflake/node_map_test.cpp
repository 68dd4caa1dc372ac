#include "core/snowflake/node_map.h"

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

TEST(NodeMap, APatternAddsTheHostsNumber) {
  const char* map = "orders-db-*=100, pg*.east=200, orders-db-7=7, orders-db-*:5433=300";
  EXPECT_EQ(good(find_node(map, {"orders-db-0", 5432})), NodeId{100});
  EXPECT_EQ(good(find_node(map, {"ORDERS-DB-3", 5432})), NodeId{103});
  EXPECT_EQ(good(find_node(map, {"orders-db-3", 5433})), NodeId{303});
  EXPECT_EQ(good(find_node(map, {"orders-db-7", 5433})), NodeId{7});
  EXPECT_EQ(good(find_node(map, {"pg01.east", 5432})), NodeId{201});
  for (const char* host : {"orders-db-", "orders-db-3a", "orders-db--3", "x-orders-db-3", "pg1"}) {
    EXPECT_EQ(good(find_node(map, {host, 5432})), std::nullopt) << host;
  }
  // The text before the star and the text after it cannot overlap.
  EXPECT_EQ(good(find_node("a1*1a=1", {"a1a", 1})), std::nullopt);
}

TEST(NodeMap, APatternEndsAtTheNextHigherEntry) {
  const char* map = "c=20, a-*=10, b=5, d-*:1=13, e-*=2147483640";
  EXPECT_EQ(good(find_node(map, {"a-2", 5432})), NodeId{12});
  EXPECT_EQ(good(find_node(map, {"e-7", 5432})), NodeId{INT32_MAX});
  for (const char* host : {"a-3", "e-8", "a-99999999999999999999999"}) {
    EXPECT_EQ(find_node(map, {host, 5432}).error.fault, Fault::past_pattern) << host;
  }
  EXPECT_EQ(find_node(map, {"a-3", 5432}).error.part, "a-*=10");
  EXPECT_EQ(find_node(map, {"a-3", 5432}).error.max, 2);
}

TEST(NodeMap, TwoPatternsForOneHostAreAnErrorThereAlone) {
  const char* map = "db*=100, db1*:5432=200, db13=1";
  EXPECT_FALSE(check_node_map(map));
  EXPECT_EQ(find_node(map, {"db12", 5432}).error.fault, Fault::second_pattern);
  EXPECT_EQ(good(find_node(map, {"db12", 5433})), NodeId{112});
  EXPECT_EQ(good(find_node(map, {"db13", 5432})), NodeId{1});
  EXPECT_EQ(good(find_node(map, {"db22", 5432})), NodeId{122});
}

TEST(NodeMap, ChecksEveryEntry) {
  for (const char* map : {"a=1,", "a=1, b", "a=1, =2", "a=-1", "a:0=1", "a:65536=1", "a b=1",
                          "a*b*=1", "a**=1", "a *=1", "a:*=1", "a=*"}) {
    EXPECT_EQ(check_node_map(map).fault, Fault::bad_entry) << map;
  }
  EXPECT_EQ(check_node_map("a=1, b=2, A=3").fault, Fault::repeated_server);
  EXPECT_EQ(check_node_map("a*=1, A*=3").fault, Fault::repeated_server);
  EXPECT_EQ(check_node_map("a=1, b=2, c*=1").part, "c*=1");
  EXPECT_EQ(check_node_map(std::string(9000, 'a')).fault, Fault::too_long);
}

}  // namespace
}  // namespace idgen
