#include <algorithm>
#include <vector>

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

struct Crash {};
struct Abort {};

enum class Company : uint8_t {
  // Scripts change the sequences at any moment.
  tools,
  // Sessions on 0.1.0 work beside ours. The extension is updated at some point.
  old_sessions,
};

struct World {
  bool sound_clock;
  Millis slowest_flush;
  Company company;
};

// Backends, clock steps, flushes, standbys, tools, restores, resets, crashes and failovers, in an
// order that a seed picks. Other backends run, and faults strike, in the middle of a flush too.
class Simulation : FakeDatabase {
 public:
  Simulation(uint64_t seed, World world) : random_(seed), world_(world) {
    // Few sequence numbers, so that ticks run out. More streams than counters, so that some share.
    for (const char* text : {"js53, sequence=1", "js53, sequence=2, tick=7ms", "sonyflake",
                             "js53, sequence=3, tick=1s", "twitter"}) {
      for (const int node : {1, 2}) streams_.push_back({layout(text), NodeId{node}, 0, 0});
    }
    store.updated = world.company == Company::old_sessions;
    if (store.updated) store.log.front().record.reset();
    store.during_write = [this] {
      for (int64_t n = random_.between(0, 2); n > 0; --n) try_for_id(pick(), Standby::ignore);
      if (random_.one_in(300)) throw Crash{};
    };
    store.during_flush = store.during_standby_wait = [this] {
      pass(Millis{random_.between(0, world_.slowest_flush.count())});
      if (depth_ < 3) {
        for (int64_t n = random_.between(0, 2); n > 0; --n) act();
      }
      if (random_.one_in(100)) throw Crash{};
      if (random_.one_in(40)) throw Abort{};
    };
  }

  void step() {
    try {
      act();
    } catch (const Crash&) {
      recover();
    }
  }

  int64_t ids = 0;
  int64_t waits = 0;
  int64_t crashes = 0;
  int64_t failovers = 0;
  int64_t disturbances = 0;
  int64_t lowered = 0;

 private:
  struct Stream {
    Layout format;
    NodeId node;
    int64_t last;
    // The last that a session got whose commits wait for the standby.
    int64_t last_synchronous;
  };

  Stream& pick() { return streams_[random_.next() % streams_.size()]; }
  uint64_t position_from(uint64_t least, uint64_t most) {
    return least + random_.next() % (most - least + 1);
  }

  void pass(Millis span) {
    clocks.pass(span);
    if (frozen_) clocks.wall -= span;
  }

  // What one backend, or one other process, does next.
  void act() {
    ++depth_;
    try {
      if (random_.one_in(4)) pass(Millis{random_.between(0, 6)});
      if (depth_ == 1 && random_.one_in(3000)) pass(Millis{random_.between(0, 2000)});
      if (random_.one_in(300)) store.on_disk = std::max(store.on_disk, store.wanted);
      if (random_.one_in(300)) store.on_standby = position_from(store.on_standby, store.on_disk);
      if (!world_.sound_clock) disturb_clock();
      if (random_.one_in(5000)) throw Crash{};
      if (random_.one_in(5000)) restore_a_dump();
      if (random_.one_in(2000)) reset();
      if (world_.company == Company::tools && ids > 0 && random_.one_in(500)) run_a_tool();
      if (ids > 0 && lease_until() > UnixMs{} && random_.one_in(store.refreshing ? 300 : 3000)) {
        store.refreshing = !store.refreshing;
      }
      if (world_.company == Company::old_sessions) run_old_sessions();
      generate(pick(), random_.one_in(3) ? Standby::wait : Standby::ignore);
    } catch (const Abort&) {
      pass(Millis{1});
    }
    --depth_;
  }

  void recover() {
    if (random_.one_in(3)) {
      start_from(position_from(store.on_standby, store.on_disk));
      for (Stream& stream : streams_) stream.last = stream.last_synchronous;
      ++failovers;
    } else {
      start_from(position_from(store.on_disk, store.end()));
      ++crashes;
    }
    depth_ = 0;
    pass(kLeaseStep);
    if (!world_.sound_clock && random_.one_in(2)) clocks.wall -= Millis{random_.between(0, 5000)};
  }

  void disturb_clock() {
    if (random_.one_in(3000)) frozen_ = !frozen_;
    if (random_.one_in(3000)) clocks.wall += Millis{random_.between(-3000, 3000)};
    if (random_.one_in(50'000)) clocks.wall += random_.one_in(2) ? kHour : -kHour;
  }

  void restore_a_dump() {
    const bool newer = !world_.sound_clock && random_.one_in(2);
    const UnixMs value = sealed_above(newer ? store.read().kept().until + Millis{5000} : UnixMs{});
    store.change().dumped = value;
    if (random_.one_in(3)) throw Crash{};
    lease().reconcile();
    EXPECT_TRUE(!newer || ids == 0 || memory->state.latest_time() >= value);
  }

  // A script takes one sequence at a time, so half of it may be all that a session sees.
  void run_a_tool() {
    lease().reconcile();
    const StoredLease seen = store.read();
    // While the spare stands in for the record, it is at a script's mercy.
    if (seen.spare_counts || store.at(store.on_standby).spare_counts) return;
    StoredLease& changed = store.change();
    const auto apply = [&](auto tool) {
      const int64_t parts = random_.between(1, 3);
      if (parts != 1) changed.dumped = unix_ms(tool(count(seen.dumped)));
      if (parts != 2) changed.spare = unix_ms(tool(count(seen.spare)));
    };
    switch (random_.between(0, 4)) {
      case 0:
        apply([](int64_t value) { return value + 10'000'000; });
        break;
      case 1:
        apply([](int64_t value) { return value * 2; });
        break;
      case 2:
        apply([](int64_t /*value*/) { return 1; });
        break;
      case 3:
        apply([](int64_t /*value*/) { return 2'000'000'000'000; });
        break;
      default:
        changed.dumped = sealed_below(clocks.wall + kHour);
        changed.spare = echo_of(changed.dumped);
    }
    if (random_.one_in(10)) throw Crash{};
    lease().reconcile();
    ++disturbances;
  }

  // They trust the sequences alone, write both, and flush while they hold the lock. The server's
  // library is new from the first start after the update.
  void run_old_sessions() {
    if (!store.log.back().record && ids > 50'000 && random_.one_in(1000)) {
      const LeaseRecord seed{store.read().spare, {}};
      store.change().record = seed;
    }
    const UnixMs until = clocks.wall + kMaxBorrow;
    const UnixMs lease = lease_until();
    if (!random_.one_in(200) || lease == UnixMs{} || store.read().dumped != lease ||
        until < lease + kMinAdvance) {
      return;
    }
    store.change().dumped = until;
    store.set_spare(until, false);
    store.on_disk = store.end();
    for (Counter& counter : memory->state.counters) {
      raise_to(counter.position, last_position(until - kMaxBorrow - kMinAdvance));
    }
    memory->state.renewed_at = clocks.steady();
    memory->state.lease = count(until);
    ++disturbances;
  }

  // A reset gives up the promise for IDs past the lease that it writes, and for no others.
  void reset() {
    lease().reconcile();
    if (lease_until() < clocks.wall + kResetLead) return lease().reset();
    EXPECT_FALSE(keeps_time());
    const auto writing = std::exchange(store.during_write, [] {});
    const UnixMs until = sealed_below(clocks.wall + kMaxBorrow);
    for (Stream& stream : streams_) {
      const int64_t kept = stream.format.first_id(stream.format.timeline.nearest_tick(until)) - 1;
      stream.last = std::min(stream.last, kept);
      stream.last_synchronous = std::min(stream.last_synchronous, kept);
    }
    const auto flushing = std::exchange(store.during_flush, [] {});
    lease().reset();
    store.during_write = writing;
    store.during_flush = flushing;
    EXPECT_EQ(memory->state.latest_time(), until);
    ++lowered;
  }

  // Whether nothing but borrowing may take IDs ahead of the clock.
  [[nodiscard]] bool keeps_time() const {
    return world_.sound_clock && world_.slowest_flush == Millis{5};
  }

  bool try_for_id(Stream& stream, Standby standby) {
    const SnowflakeStream handle = open(stream.format, stream.node);
    const int64_t quick = handle.try_next(clocks.wall, Millis::max(), cap(standby));
    const auto id = quick != 0 ? quick : handle.next(read_clock(), cap(standby));
    if (id.error.fault == Fault::past_horizon) return false;
    const SnowflakeFields fields = good(stream.format.decode(good(id)));
    EXPECT_GT(id.value, stream.last);
    EXPECT_EQ(fields.node, stream.node);
    EXPECT_GT(fields.time + stream.format.timeline.tick, clocks.wall);
    EXPECT_TRUE(!keeps_time() || fields.time <= clocks.wall + kSoundLead);
    // A crash at this very moment would keep it.
    EXPECT_LE(fields.time, store.at(store.on_disk).kept().until);
    stream.last = id.value;
    if (standby == Standby::wait) stream.last_synchronous = id.value;
    ++ids;
    return true;
  }

  void generate(Stream& stream, Standby standby) {
    if (store.read().dumped != lease_until()) lease().reconcile();
    if (try_for_id(stream, standby)) return lease().renew_early(clocks.wall);
    const Millis wait =
        good(lease().cover(open(stream.format, stream.node), clocks.now().time, standby));
    // No stall: the longest wait is for one step, after one slot of the slowest layout.
    EXPECT_LE(wait, Millis{125} + kLeaseStep);
    waits += wait > Millis{0} ? 1 : 0;
  }

  Seeded random_;
  World world_;
  bool frozen_ = false;
  int depth_ = 0;
  std::vector<Stream> streams_;
};

TEST(Simulation, NoIdRepeatsOrStepsBackInFourMillionSteps) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const World kind{(seed & 1) != 0, Millis{(seed & 2) != 0 ? 1500 : 5},
                     (seed & 4) != 0 ? Company::tools : Company::old_sessions};
    Simulation world{seed, kind};
    for (int step = 0; step < 500'000; ++step) {
      world.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    // The run did reach the states that it is meant to test.
    EXPECT_GT(world.ids, 100'000);
    EXPECT_GT(world.waits, 1000);
    EXPECT_GT(world.crashes, 50);
    EXPECT_GT(world.failovers, 20);
    EXPECT_GT(world.disturbances, 50);
    EXPECT_TRUE(kind.sound_clock || world.lowered > 10) << world.lowered;
  }
}

}  // namespace
}  // namespace idgen
