#include <algorithm>
#include <vector>

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

struct Crash {};
struct Abort {};

struct World {
  bool sound_clock;
  Millis slowest_flush;
  bool has_old_sessions;
};

// Backends, clock steps, flushes, standbys, restores, resets, crashes and failovers, in an
// order that a seed picks. Other backends run, and faults strike, in the middle of a flush too.
class Simulation : FakeDatabase {
 public:
  Simulation(uint64_t seed, World world) : random_(seed), world_(world) {
    // Few sequence numbers, so that ticks run out. More streams than counters, so that some share.
    for (const char* text : {"js53, sequence=1", "js53, sequence=2, tick=7ms", "sonyflake",
                             "js53, sequence=3, tick=1s", "twitter"}) {
      for (const int node : {1, 2}) streams_.push_back({layout(text), NodeId{node}, 0, 0});
    }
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
  int64_t restores = 0;
  int64_t old_renewals = 0;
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
      if (world_.has_old_sessions) run_an_old_session();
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
    pass(kMinAdvance);
    if (!world_.sound_clock && random_.one_in(2)) clocks.wall -= Millis{random_.between(0, 5000)};
  }

  void disturb_clock() {
    if (random_.one_in(3000)) frozen_ = !frozen_;
    if (random_.one_in(3000)) clocks.wall += Millis{random_.between(-3000, 3000)};
    if (random_.one_in(50'000)) clocks.wall += random_.one_in(2) ? kHour : -kHour;
  }

  void restore_a_dump() {
    const UnixMs lead = store.read().until + Millis{random_.between(-2000, 5000)};
    const UnixMs value = world_.sound_clock ? clocks.wall - kHour : std::max(lead, kToday);
    const int64_t resets = lowered;
    lease().raise(value, Standby::wait);
    ++restores;
    if (lowered != resets) return;
    for (Stream& stream : streams_) {
      const int64_t dumped = stream.format.first_id(stream.format.timeline.nearest_tick(value));
      stream.last = std::max(stream.last, dumped);
      stream.last_synchronous = std::max(stream.last_synchronous, dumped);
    }
  }

  // Before the update, a session on 0.1.0 renews the lease with no RenewalState. It may lower a row
  // that was written early, and it flushes while it holds the lock.
  void run_an_old_session() {
    const UnixMs until = clocks.wall + kMaxBorrow;
    const UnixMs lease = lease_until();
    if (!random_.one_in(200) || lease == UnixMs{} || until <= lease) return;
    store.log.push_back({until, clocks.wall});
    store.on_disk = store.end();
    memory->state.raise_counters(until - kSoundLead);
    memory->state.renewed_at = clocks.steady();
    memory->state.lease = count(until);
    ++old_renewals;
  }

  // A reset gives up the promise for IDs past the lease that it writes, and for no others.
  void reset() {
    lease().sync();
    if (lease_until() < clocks.wall + kResetLead) return lease().reset();
    EXPECT_FALSE(keeps_time());
    const auto writing = std::exchange(store.during_write, [] {});
    const UnixMs until = clocks.wall + kMaxBorrow - Millis{1};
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
    const auto id = quick != 0 ? quick : handle.next(read_clock(), clocks, cap(standby));
    if (id.error.fault == Fault::past_horizon) return false;
    const SnowflakeFields fields = good(stream.format.decode(good(id)));
    EXPECT_GT(id.value, stream.last);
    EXPECT_EQ(fields.node, stream.node);
    EXPECT_GT(fields.time + stream.format.timeline.tick, clocks.wall);
    EXPECT_TRUE(!keeps_time() || fields.time <= clocks.wall + kSoundLead);
    // A crash at this very moment would keep it.
    EXPECT_LE(fields.time + stream.format.timeline.tick - Millis{1},
              store.log.at(store.on_disk).until);
    stream.last = id.value;
    if (standby == Standby::wait) stream.last_synchronous = id.value;
    ++ids;
    return true;
  }

  void generate(Stream& stream, Standby standby) {
    if (try_for_id(stream, standby)) return lease().renew_early(clocks.wall);
    const Millis wait =
        good(lease().renew(open(stream.format, stream.node), clocks.now().time, standby));
    // No stall: the longest wait is for one tick and one step, after one slot of the slowest
    // layout.
    EXPECT_LE(wait, stream.format.timeline.tick + Millis{125} + kMinAdvance);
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
    const World kind{(seed & 1) != 0, Millis{(seed & 2) != 0 ? 1500 : 5}, (seed & 4) != 0};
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
    EXPECT_GT(world.restores, 50);
    EXPECT_TRUE(!kind.has_old_sessions || world.old_renewals > 50);
    EXPECT_TRUE(kind.sound_clock || world.lowered > 10) << world.lowered;
  }
}

}  // namespace
}  // namespace idgen
