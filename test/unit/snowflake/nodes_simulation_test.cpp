#include <array>
#include <unordered_set>

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

// A primary with three databases and, from halfway, its promoted standby. All have one node and a
// sound clock. They write, adopt leases and crash in an order that a seed picks, also in the middle
// of each other's flushes.
class NodesSimulation {
 public:
  explicit NodesSimulation(uint64_t seed) : random_(seed) {
    set_up(servers_[0], static_cast<int>(seed));
  }

  void promote(int ancestors) {
    for (size_t db = 0; db < kDatabases; ++db) {
      const FakeStore& store = servers_[0][db].store;
      servers_[1][db].store.log = {store.log.at(random_.next() % (store.on_disk + 1))};
    }
    set_up(servers_[1], ancestors);
    writing_ = 2;
  }

  void step() {
    if (random_.one_in(8)) clocks_.pass(Millis{random_.between(0, 9)});
    Server& server = servers_[random_.next() % writing_];
    const size_t db = random_.next() % kDatabases;
    if (busy_ == nullptr && random_.one_in(4000) && clocks_.wall > adopted_) return restart(server);
    if (&server[db] == busy_) return;
    const FakeDatabase* outer = std::exchange(busy_, &server[db]);
    server[db].clocks = clocks_;
    db == 0 && random_.one_in(5000) ? adopt(server[db]) : make_id(server[db]);
    if (server[db].clocks.wall > clocks_.wall) clocks_ = server[db].clocks;
    busy_ = outer;
    nested_ = nested_ && outer != nullptr;
  }

  int64_t restarts = 0;
  int64_t adoptions = 0;
  int64_t ids_ahead = 0;

 private:
  static constexpr size_t kDatabases = 3;
  using Server = std::array<FakeDatabase, kDatabases>;

  void set_up(Server& server, int ancestors) {
    for (FakeDatabase& db : server) {
      db.share = share_of_timeline(ancestors);
      db.server = server[0].server;
      db.store.during_flush = [this] {
        if (!std::exchange(nested_, true)) step();
      };
    }
  }

  // A start forgets what lay over a second ahead, so it comes only once the clock has passed that.
  void restart(Server& server) {
    for (FakeDatabase& db : server) db.crash();
    for (FakeDatabase& db : server) db.server = server[0].server;
    server[0].server->skip_borrowed(clocks_.wall, clocks_.wall + kMinAdvance);
    clocks_.pass(kMinAdvance);
    ++restarts;
  }

  void adopt(FakeDatabase& db) {
    const UnixMs until = clocks_.wall + Millis{random_.between(0, 8000)};
    db.lease().raise(until, Standby::ignore);
    adopted_ = std::max(adopted_, until + 10 * kMaxBorrow);
    ++adoptions;
  }

  // Few sequence numbers, so that ticks run out.
  void make_id(FakeDatabase& db) {
    const size_t kind = random_.next() % layouts_.size();
    const int64_t id = db.next(layouts_.at(kind), NodeId{1});
    EXPECT_TRUE(seen_.at(kind).insert(id).second);
    ids_ahead += good(layouts_.at(kind).decode(id)).time > db.clocks.wall + kSoundLead ? 1 : 0;
  }

  Seeded random_;
  FakeClocks clocks_;
  std::array<Server, 2> servers_{};
  size_t writing_ = 1;
  const FakeDatabase* busy_ = nullptr;
  bool nested_ = false;
  UnixMs adopted_{};
  std::array<Layout, 3> layouts_{layout("js53, sequence=2"), layout("js53, sequence=3, tick=7ms"),
                                 layout("twitter")};
  std::array<std::unordered_set<int64_t>, 3> seen_;
};

TEST(NodesSimulation, NoTwoDatabasesOrPrimariesMakeTheSameId) {
  for (int seed = 0; seed < 2; ++seed) {
    NodesSimulation world{static_cast<uint64_t>(seed)};
    for (int step = 0; step < 200'000; ++step) {
      if (step == 100'000) world.promote(seed + 1);
      world.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    // The run did reach the states that it is meant to test.
    EXPECT_GT(world.restarts, 5);
    EXPECT_GT(world.adoptions, 5);
    EXPECT_GT(world.ids_ahead, 1000);
  }
}

}  // namespace
}  // namespace idgen
