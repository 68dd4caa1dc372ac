#include <array>
#include <set>

#include "generators/fake_server.h"

namespace idgen {
namespace {

// Sessions in either ordering, clock faults and resets, in an order that a seed picks. The others
// also act between a session's reading of the clock and its taking of the lock.
class SessionSimulation {
 public:
  explicit SessionSimulation(uint64_t seed) : random_(seed) {
    server_.cluster.lock.meanwhile = [this] {
      if (depth_ == 1 && random_.one_in(8)) step();
    };
  }

  void step() {
    ++depth_;
    if (random_.one_in(3)) server_.clocks.pass(Millis{random_.between(0, 5)});
    if (!resetting_ && random_.one_in(400)) {
      disturb_clock();
    } else if (!resetting_ && random_.one_in(150)) {
      reset();
    } else if (Client& client = clients_[random_.next() % clients_.size()]; !client.busy) {
      client.busy = true;
      if (random_.one_in(2)) {
        make_id(client, &OrderedStreams::v7, 0);
      } else {
        make_id(client, &OrderedStreams::ulid, 1);
      }
      client.busy = false;
    }
    --depth_;
  }

  int64_t steps_back = 0;
  int64_t back_on_time = 0;

 private:
  // The last ID of one order, and how many resets had had work to do before it was asked for.
  struct Last {
    Id128 id{};
    int64_t resets = 0;
  };

  struct Client {
    Session session{};
    std::array<Last, 2> last{};
    bool busy = false;
  };

  void disturb_clock() {
    server_.clocks.pass(Millis{1});
    const UnixMs now = server_.clocks.wall;
    server_.clocks.wall += (random_.one_in(2) ? 1 : -1) * random_.between(1, 3) * kHour;
    highest_ = std::max(highest_, now);
    settled_ = settled_ && server_.clocks.wall > now;
  }

  void reset() {
    server_.clocks.pass(Millis{1});
    resetting_ = true;
    server_.reset();
    resetting_ = false;
    // Only a clock that has been higher than it is now gives a reset anything to do.
    resets_ += std::exchange(highest_, UnixMs{}) > server_.clocks.wall ? 1 : 0;
    settled_ = true;
    server_.clocks.pass(Millis{1});
  }

  template <class Stream>
  void make_id(Client& client, Stream OrderedStreams::*kind, size_t index) {
    const Ordering ordering = random_.one_in(2) ? Ordering::cluster : Ordering::backend;
    const int64_t resets = resets_;
    const bool settled = settled_;
    const Id128 id = good(server_.next(client.session, kind, ordering));
    EXPECT_TRUE(seen_.insert(id).second);
    check_order(client.last[index], {id, resets});
    if (ordering == Ordering::cluster) check_order(last_in_cluster_[index], {id, resets});

    // From a reset until the clock next steps back, no session is ahead by more than it borrowed.
    if (settled && settled_) {
      EXPECT_LE(ulid_time(id), server_.clocks.wall + kMaxBorrow);
      EXPECT_LE(server_.cluster.horizon.until, server_.clocks.wall + kMaxBorrow);
      ++back_on_time;
    }
  }

  // An order breaks only across a reset that had work to do.
  void check_order(Last& last, Last next) {
    if (!(last.id < next.id)) {
      EXPECT_LT(last.resets, resets_);
      ++steps_back;
    }
    last = next;
  }

  Seeded random_;
  FakeServer server_;
  std::array<Client, 4> clients_;
  std::array<Last, 2> last_in_cluster_{};
  std::set<Id128> seen_;
  int depth_ = 0;
  bool resetting_ = false;
  // Since the last reset: the highest time that the clock has left, and whether it only rose.
  UnixMs highest_{};
  bool settled_ = true;
  int64_t resets_ = 0;
};

TEST(SessionSimulation, OnlyAResetBreaksAnOrderAndEachResetEndsALead) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    SessionSimulation world{seed};
    for (int step = 0; step < 100'000; ++step) {
      world.step();
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    // The run did reach the states that it is meant to test.
    EXPECT_GT(world.steps_back, 100);
    EXPECT_GT(world.back_on_time, 10'000);
  }
}

}  // namespace
}  // namespace idgen
