#include <array>
#include <vector>

#include "core/polling/watermark.h"
#include "core/polling/writers.h"
#include "generators/fake_server.h"
#include "snowflake/fake_database.h"

namespace idgen {
namespace {

// WriterSlots, commits, snapshots and pollers in several databases, with clock steps and crashes,
// in an order that a seed picks. Wherever a process could be paused, the others may act.
class PollingSimulation {
 public:
  explicit PollingSimulation(uint64_t seed) : random_(seed) {}

  void step() {
    if (random_.one_in(4)) clocks_.pass(Millis{random_.between(0, 2)});
    if (random_.one_in(1500)) clocks_.wall += random_.between(-2, 2) * kHour;
    if (random_.one_in(200)) clocks_.wall -= Millis{random_.between(0, 30)};
    if (random_.one_in(30) && !prepared_.empty()) end_prepared();
    if (Client& client = pick(clients_); !client.busy) {
      client.busy = true;
      act(client);
      client.busy = false;
    }
  }

  // With every transaction of a database over, all of its rows settle, whatever the others do.
  void check_progress() {
    const size_t db = random_.next() % kDatabases;
    for (Client& client : clients_) {
      if (client.db == db) end(client, true, false);
    }
    while (!prepared_.empty()) end_prepared();
    clocks_.pass(Millis{2 * kLongTick});
    calm_ = true;
    for (const size_t group : {kSnowflakes, kOthers}) {
      EXPECT_GE(poll(db, ended_, group), databases_[db].last_tick_end.at(group));
    }
    calm_ = false;
  }

  void crash() {
    while (!prepared_.empty()) end_prepared();
    for (Client& client : clients_) end(client, false, false);
    for (Client& client : clients_) reconnect(client, client.db);
    for (Database& db : databases_) {
      db.fake.crash();
      db.polls.tick_end = UnixMs{};
      db.last_tick_end = {};
      // A poller keeps its last ID, and not the time.
      db.promised = {};
    }
    used_ = 0;
    server_.cluster.streams = {};
    server_.cluster.horizon = {};
  }

  int64_t held_by_commits = 0;
  int64_t unknown = 0;

 private:
  static constexpr size_t kDatabases = 3;
  static constexpr size_t kClients = 5;
  static constexpr size_t kPrepared = 2;
  static constexpr int kLongTick = 10;
  // The groups of IDs that have a watermark each.
  static constexpr size_t kSnowflakes = 0;
  static constexpr size_t kOthers = 1;

  struct Transaction {
    size_t db;
    // When the earliest tick that holds one of its IDs ends, by group.
    std::array<UnixMs, 2> tick_end{UnixMs::max(), UnixMs::max()};
    // Its place among the transactions that have ended, or zero.
    size_t ended = 0;
    bool committed = false;
  };

  struct Database {
    FakeDatabase fake;
    PollState polls;
    // The highest times that polls have given.
    std::array<UnixMs, 2> promised{};
    std::array<UnixMs, 2> last_tick_end{};
    std::array<int64_t, 10> last_snowflake{};
  };

  struct Client {
    size_t db = 0;
    XactTracker tracker{};
    Session session{};
    Xid xid = Xid::none;
    size_t snapshot = 0;
    bool busy = false;
  };

  template <class Range>
  typename Range::value_type& pick(Range& range) {
    return range[random_.next() % std::size(range)];
  }
  Transaction& transaction(Xid xid) { return transactions_.at(static_cast<size_t>(xid)); }
  WriterPool pool() { return {writers_.data(), kClients + kPrepared, used_}; }

  void reconnect(Client& client, size_t db) const {
    new (&client) Client{db, {}, {}, Xid::none, ended_, client.busy};
  }

  void pause() {
    while (!calm_ && random_.one_in(3)) step();
  }

  void act(Client& client) {
    const int64_t choice = random_.between(1, 100);
    if (choice <= 35) {
      make_id(client);
    } else if (choice <= 70) {
      end(client, !random_.one_in(4), prepared_.size() < kPrepared && random_.one_in(8));
    } else if (choice <= 72) {
      end(client, false, false);
      client.tracker.end_session();
      reconnect(client, random_.next() % kDatabases);
    } else {
      // A REPEATABLE READ transaction polls with the snapshot that it had.
      if (!random_.one_in(4)) client.snapshot = ended_;
      poll(client.db, client.snapshot, random_.one_in(2) ? kSnowflakes : kOthers);
    }
  }

  void make_id(Client& client) {
    if (client.tracker.writer == nullptr) {
      client.tracker.writer = pool().claim(static_cast<uint32_t>(client.db),
                                           [&](Xid xid) { return transaction(xid).ended == 0; });
      ASSERT_NE(client.tracker.writer, nullptr);
    }
    if (client.xid == Xid::none) {
      client.xid = Xid{transactions_.size()};
      transactions_.push_back({client.db});
    }
    if (random_.one_in(2)) return make_snowflake(client);
    if (random_.one_in(2)) return make_in_cluster(client, &OrderedStreams::v7);
    make_in_cluster(client, &OrderedStreams::ulid);
  }

  // Ten streams, so that some share a counter.
  void make_snowflake(Client& client) {
    Database& db = databases_[client.db];
    const auto node = static_cast<int>(random_.between(0, 9));
    const Layout& format = layouts_[node < 2 ? 1 : 0];
    const SnowflakeStream stream = db.fake.open(format, NodeId{node});
    const auto next = [&] {
      pause();
      const int64_t id = on_clocks(db.fake, [&] { return db.fake.next(format, NodeId{node}); });
      EXPECT_LT(std::exchange(db.last_snowflake.at(node), id), id);
      record(client, kSnowflakes, good(format.decode(id)).time + format.timeline.tick);
      pause();
      return id;
    };
    const bool covered = node >= 2 && client.tracker.covers(counter_source(stream.counter_index()));
    covered ? next() : client.tracker.make_snowflake(stream, db.polls, next);
  }

  template <class Stream>
  void make_in_cluster(Client& client, Stream OrderedStreams::*kind) {
    const auto next = [&] {
      pause();
      const Id128 id = on_clocks(
          server_, [&] { return good(server_.next(client.session, kind, Ordering::cluster)); });
      record(client, kOthers, ulid_time(id) + Millis{1});
      pause();
      return id;
    };
    client.tracker.covers(source_of(kind))
        ? next()
        : client.tracker.make_in_cluster(server_.cluster, kind, next);
  }

  // However the clock has stepped, no call waits for it.
  template <class Fake, class Action>
  auto on_clocks(Fake& fake, Action action) -> decltype(action()) {
    fake.clocks = clocks_;
    const auto id = action();
    EXPECT_LE(fake.clocks.monotonic - clocks_.monotonic, 3 * kMinAdvance);
    clocks_ = fake.clocks;
    return id;
  }

  void record(const Client& client, size_t group, UnixMs tick_end) {
    Database& db = databases_[client.db];
    EXPECT_GT(tick_end, db.promised.at(group));
    db.last_tick_end.at(group) = std::max(db.last_tick_end.at(group), tick_end);
    UnixMs& earliest = transaction(client.xid).tick_end.at(group);
    earliest = std::min(earliest, tick_end);
  }

  void end(Client& client, bool commit, bool prepare) {
    const Xid xid = std::exchange(client.xid, Xid::none);
    if (xid == Xid::none) return;
    if (prepare) {
      client.tracker.prepare(xid);
      prepared_.push_back(xid);
      return;
    }
    mark_ended(xid, commit);
    if (client.busy) pause();
    client.tracker.finish(commit ? xid : Xid::none);
  }

  void end_prepared() {
    std::swap(pick(prepared_), prepared_.back());
    mark_ended(prepared_.back(), !random_.one_in(4));
    prepared_.pop_back();
  }

  void mark_ended(Xid xid, bool committed) {
    transaction(xid).ended = ++ended_;
    transaction(xid).committed = committed;
  }

  // These two are as in src/pg/polling/settled.cpp.
  UnixMs raise_snowflake_watermark(Database& db) {
    const Watermark watermark{clocks_.wall, db.fake.memory->state, db.polls};
    pause();
    const UnixMs time = watermark.place(db.polls.rate_limit, clocks_.steady());
    raise_to_watermark(db.fake.memory->state, time);
    return time;
  }

  UnixMs raise_cluster_watermark() {
    const Watermark watermark{clocks_.wall, server_.cluster};
    pause();
    const UnixMs time = watermark.place(cluster_rate_limit_, clocks_.steady());
    raise_to_watermark(server_.cluster, time, clocks_.steady());
    return time;
  }

  UnixMs poll(size_t db, size_t snapshot, size_t group) {
    pause();
    const UnixMs watermark = group == kSnowflakes ? raise_snowflake_watermark(databases_[db])
                                                  : raise_cluster_watermark();
    pause();
    const auto visible = [&](Xid xid) {
      if (random_.one_in(8)) pause();
      return xid == Xid::none ||
             (transaction(xid).ended != 0 && transaction(xid).ended <= snapshot);
    };
    const UnixMs until =
        std::min(watermark, pool().floor_of_unseen(static_cast<uint32_t>(db), visible));
    unknown += until == kUnknownFloor ? 1 : 0;

    check_unseen(db, snapshot, group, until);
    UnixMs& promised = databases_[db].promised.at(group);
    promised = std::max(promised, until);
    return until;
  }

  // No row that the snapshot lacks has settled. Transactions last less than 300 others.
  void check_unseen(size_t db, size_t snapshot, size_t group, UnixMs until) {
    const size_t first = std::max<size_t>(transactions_.size(), 301) - 300;
    for (size_t xid = first; xid < transactions_.size(); ++xid) {
      const Transaction& other = transactions_[xid];
      const bool commits_later = other.committed && other.ended > snapshot;
      if (other.db != db || (other.ended != 0 && !commits_later)) continue;
      ASSERT_GT(other.tick_end.at(group), until);
      held_by_commits += commits_later && other.tick_end.at(group) == until + Millis{1} ? 1 : 0;
    }
  }

  Seeded random_;
  FakeClocks clocks_;
  FakeServer server_;
  RateLimit cluster_rate_limit_;
  std::array<Layout, 2> layouts_{layout("twitter"), layout("sonyflake")};
  std::array<Database, kDatabases> databases_{};
  std::array<Client, kClients> clients_{};
  std::vector<WriterSlot> writers_ = std::vector<WriterSlot>(kClients + kPrepared);
  std::atomic<int> used_{0};
  bool calm_ = false;
  // By Xid.
  std::vector<Transaction> transactions_{{}};
  std::vector<Xid> prepared_;
  size_t ended_ = 0;
};

TEST(PollingSimulation, NoUnseenRowSettlesAndEveryFinishedOneDoes) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    PollingSimulation world{seed};
    for (int step = 1; step <= 25'000; ++step) {
      world.step();
      if (step % 50 == 0) world.check_progress();
      if (step % 1000 == 0) world.crash();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    // The run did reach the states that it is meant to test.
    EXPECT_GT(world.held_by_commits, 100);
    EXPECT_GT(world.unknown, 0);
  }
}

}  // namespace
}  // namespace idgen
