#include "core/snowflake/lease.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "snowflake/fake_database.h"

namespace idgen {
namespace {

// Time passes, and now and then steps back, each time that a thread looks.
struct SharedClocks {
  std::atomic<int64_t> looks{0};

  Now now() {
    const int64_t n = looks++;
    return at(kToday + Millis{n / 100 - (n % 50'000 > 40'000 ? 5000 : 0)});
  }
  SteadyMs steady() { return SteadyMs{Millis{looks++ / 100}}; }
};

// Nothing but the lease lock guards it, and its disk is instant.
struct SharedStore : FakeStore {
  std::mutex lock;

  template <class Action>
  void locked(Action action) {
    const std::scoped_lock guard{lock};
    action();
  }
  static void flush(uint64_t /*position*/) {}
  static bool wait_for_standby(uint64_t /*position*/) { return true; }
};

TEST(Threads, ShareOneWordWithoutARaceOrARepeat) {
  constexpr size_t kThreads = 8;
  constexpr size_t kEach = 50'000;
  SnowflakeState state;
  const auto server = std::make_unique<ServerSlots>();
  SharedClocks clocks;
  RenewalState renewal;
  SharedStore store;

  const auto work = [&](std::vector<int64_t>& ids) {
    const auto stream = good(
        SnowflakeStream::open(state, *server, layout("js53, sequence=5"), NodeId{1}, Share::all));
    Lease lease{state, renewal, store, clocks};
    while (ids.size() < kEach) {
      const Now now = clocks.now();
      state.watch.observe(now.time.ms());
      const int64_t quick = stream.try_next(now.time.ms(), now.max_lead);
      if (const auto id = quick != 0 ? quick : stream.next(now, clocks); id.ok()) {
        ids.push_back(id.value);
        lease.renew_early(now.time.ms());
      } else {
        good(lease.renew(stream, now.time, Standby::wait));
      }
    }
  };
  std::vector<std::vector<int64_t>> made(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (auto& ids : made) threads.emplace_back(work, std::ref(ids));
  for (auto& thread : threads) thread.join();

  std::vector<int64_t> all;
  for (const auto& ids : made) {
    EXPECT_TRUE(std::is_sorted(ids.begin(), ids.end()));
    all.insert(all.end(), ids.begin(), ids.end());
  }
  std::sort(all.begin(), all.end());
  EXPECT_EQ(std::adjacent_find(all.begin(), all.end()), all.end());
  EXPECT_GT(store.writes, 10);
}

}  // namespace
}  // namespace idgen
