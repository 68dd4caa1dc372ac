#include <array>
#include <vector>

#include "core/polling/stored_watermark.h"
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
    clocks_.pass(Millis{4 * kLongTick});
    calm_ = true;
    for (size_t group = 0; group < kGroups; ++group) {
      EXPECT_GE(poll(db, ended_, group), databases_[db].last_tick_end.at(group)) << group;
    }
    calm_ = false;
  }

  // The clock may be behind afterwards.
  void crash() {
    while (!prepared_.empty()) end_prepared();
    for (Client& client : clients_) end(client, false, false);
    for (Client& client : clients_) reconnect(client, client.db);
    for (Database& db : databases_) {
      db.fake.crash();
      db.polled.lose_all_after(db.polled.on_disk);
      db.watermarks = std::make_unique<Watermarks>();
      db.last_tick_end = {};
      // A poller keeps its last ID, and not the time.
      db.promised = db.place;
    }
    for (std::atomic<int>& used : used_) used = 0;
    server_.cluster.streams = {};
    server_.cluster.horizon = {};
    if (random_.one_in(2)) clocks_.wall -= kHour;
  }

  int64_t held_by_commits = 0;
  int64_t unknown = 0;

 private:
  static constexpr size_t kDatabases = 3;
  static constexpr size_t kClients = 5;
  static constexpr size_t kPrepared = 2;
  static constexpr int kLongTick = 10;
  // The groups of IDs that have a watermark each: two layouts, and then UUIDv7s with ULIDs.
  static constexpr size_t kGroups = 3;
  static constexpr size_t kUuids = 2;
  using Times = std::array<UnixMs, kGroups>;

  struct Transaction {
    size_t db;
    // When the earliest tick that holds one of its IDs ends, by group.
    Times tick_end{UnixMs::max(), UnixMs::max(), UnixMs::max()};
    Times last_tick_end{};
    // Its place among the transactions that have ended, or zero.
    size_t ended = 0;
    bool committed = false;
  };

  struct Watermarks {
    LayoutWatermarks layouts;
    StoredWatermark uuids;
  };

  struct Database {
    FakeDatabase fake;
    FakeStore polled;
    std::unique_ptr<Watermarks> watermarks = std::make_unique<Watermarks>();
    // The highest times that polls have given, and the ends of the last ticks that they have read.
    Times promised{};
    Times place{};
    // Of committed rows.
    Times last_tick_end{};
    std::array<int64_t, 10> last_snowflake{};
  };

  struct Client {
    size_t db = 0;
    std::array<XactTracker, 2> trackers{};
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
  static size_t family_of(size_t group) { return group == kUuids ? 1 : 0; }
  WriterPool pool(size_t group) {
    return {writers_.at(family_of(group)).data(), kClients + kPrepared, used_.at(family_of(group))};
  }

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
      for (XactTracker& tracker : client.trackers) tracker.end_session();
      reconnect(client, random_.next() % kDatabases);
    } else {
      // A REPEATABLE READ transaction polls with the snapshot that it had.
      if (!random_.one_in(4)) client.snapshot = ended_;
      poll(client.db, client.snapshot, random_.next() % kGroups);
    }
  }

  void make_id(Client& client) {
    const size_t group = random_.next() % kGroups;
    XactTracker& tracker = client.trackers.at(family_of(group));
    if (tracker.writer == nullptr) {
      tracker.writer = pool(group).claim(static_cast<uint32_t>(client.db),
                                         [&](Xid xid) { return transaction(xid).ended == 0; });
      ASSERT_NE(tracker.writer, nullptr);
    }
    if (client.xid == Xid::none) {
      client.xid = Xid{transactions_.size()};
      transactions_.push_back({client.db});
    }
    if (group != kUuids) return make_snowflake(client, tracker, group);
    if (random_.one_in(2)) return make_uuid(client, tracker, &OrderedStreams::v7);
    make_uuid(client, tracker, &OrderedStreams::ulid);
  }

  // Ten streams, so that some share a counter.
  void make_snowflake(Client& client, XactTracker& tracker, size_t group) {
    Database& db = databases_[client.db];
    const auto node = static_cast<int>(group == 0 ? random_.between(2, 9) : random_.between(0, 1));
    const Layout& format = layouts_.at(group);
    const SnowflakeStream stream = db.fake.open(format, NodeId{node});
    const size_t place = db.watermarks->layouts.add(stream);
    const auto next = [&] {
      pause();
      const int64_t id = on_clocks(db.fake, [&] { return db.fake.next(format, NodeId{node}); });
      EXPECT_LT(std::exchange(db.last_snowflake.at(node), id), id);
      record(client, group, good(format.decode(id)).time + format.timeline.tick);
      pause();
      return id;
    };
    const IdSource source = snowflake_source(stream.counter_index(), place);
    tracker.covers(source)
        ? next()
        : tracker.make_snowflake(stream, source, db.watermarks->layouts[place], next);
  }

  // Most sessions have the default ordering.
  template <class Stream>
  void make_uuid(Client& client, XactTracker& tracker, Stream OrderedStreams::*kind) {
    const Ordering ordering = &client == clients_.data() ? Ordering::cluster : Ordering::backend;
    const auto next = [&] {
      pause();
      const Id128 id =
          on_clocks(server_, [&] { return good(server_.next(client.session, kind, ordering)); });
      record(client, kUuids, ulid_time(id) + Millis{1});
      pause();
      return id;
    };
    if (tracker.covers(source_of(kind))) return static_cast<void>(next());
    const Now now = on_clocks(server_, [&] { return server_.read_clock(client.session); });
    pause();
    tracker.make_uuid(client.session, kind, now.time.ms(), uuid_watermark(client.db), clocks_,
                      next);
  }

  StoredWatermark& uuid_watermark(size_t db) {
    StoredWatermark& watermark = databases_[db].watermarks->uuids;
    watermark.load([&] { return databases_[db].polled.read().until; });
    return watermark;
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
    UnixMs& latest = transaction(client.xid).last_tick_end.at(group);
    latest = std::max(latest, tick_end);
    UnixMs& earliest = transaction(client.xid).tick_end.at(group);
    earliest = std::min(earliest, tick_end);
  }

  void end(Client& client, bool commit, bool prepare) {
    const Xid xid = std::exchange(client.xid, Xid::none);
    if (xid == Xid::none) return;
    if ((commit || prepare) && client.trackers[1].floor() != kNoFloor) {
      uuid_watermark(client.db).note_stored(client.session);
    }
    if (prepare) {
      for (XactTracker& tracker : client.trackers) tracker.prepare(xid);
      prepared_.push_back(xid);
      return;
    }
    mark_ended(xid, commit);
    if (client.busy) pause();
    for (XactTracker& tracker : client.trackers) tracker.finish(commit ? xid : Xid::none);
  }

  void end_prepared() {
    std::swap(pick(prepared_), prepared_.back());
    mark_ended(prepared_.back(), !random_.one_in(4));
    prepared_.pop_back();
  }

  void mark_ended(Xid xid, bool committed) {
    transaction(xid).ended = ++ended_;
    transaction(xid).committed = committed;
    for (size_t group = 0; committed && group < kGroups; ++group) {
      UnixMs& latest = databases_[transaction(xid).db].last_tick_end.at(group);
      latest = std::max(latest, transaction(xid).last_tick_end.at(group));
    }
  }

  // As in src/pg/polling/settled.cpp.
  UnixMs raise_watermark(size_t db, size_t group) {
    Database& database = databases_[db];
    const UnixMs now = clocks_.wall;
    pause();
    if (group == kUuids) {
      const UnixMs time = uuid_watermark(db).poll(now, clocks_.steady());
      uuid_watermark(db).store(time, database.polled, Standby::ignore);
      return time;
    }
    LayoutWatermarks& layouts = database.watermarks->layouts;
    const SnowflakeState& state = database.fake.memory->state;
    if (!calm_ && random_.one_in(4)) return layouts.poll_all(state, now);
    return layouts.poll(layouts_.at(group), state, now, clocks_.steady());
  }

  UnixMs poll(size_t db, size_t snapshot, size_t group) {
    const UnixMs watermark = raise_watermark(db, group);
    pause();
    const auto visible = [&](Xid xid) {
      if (random_.one_in(8)) pause();
      return xid == Xid::none ||
             (transaction(xid).ended != 0 && transaction(xid).ended <= snapshot);
    };
    const UnixMs until =
        std::min(watermark, pool(group).floor_of_unseen(static_cast<uint32_t>(db), visible));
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
      if (other.db != db) continue;
      if (other.committed && !commits_later && other.last_tick_end.at(group) <= until) {
        UnixMs& place = databases_[db].place.at(group);
        place = std::max(place, other.last_tick_end.at(group));
      }
      if (other.ended != 0 && !commits_later) continue;
      ASSERT_GT(other.tick_end.at(group), until);
      held_by_commits += commits_later && other.tick_end.at(group) == until + Millis{1} ? 1 : 0;
    }
  }

  Seeded random_;
  FakeClocks clocks_;
  FakeServer server_;
  std::array<Layout, 2> layouts_{layout("twitter"), layout("sonyflake")};
  std::array<Database, kDatabases> databases_{};
  std::array<Client, kClients> clients_{};
  std::array<std::array<WriterSlot, kClients + kPrepared>, 2> writers_{};
  std::array<std::atomic<int>, 2> used_{};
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
