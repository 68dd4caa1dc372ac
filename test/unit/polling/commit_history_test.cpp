#include "core/polling/commit_history.h"

#include <vector>

#include "support.h"

namespace idgen {
namespace {

UnixMs floor_after(const CommitHistory& history, uint64_t last_seen) {
  return history.floor_of_unseen([&](Xid xid) { return xid <= Xid{last_seen}; });
}

TEST(CommitHistory, IsExactForTheLatestAndCloseForOlderOnes) {
  CommitHistory history;
  constexpr int64_t kCount = 98'000;
  for (int64_t n = 1; n <= kCount; ++n) history.add(Xid(n), kToday + Millis{n});
  EXPECT_EQ(floor_after(history, kCount), kNoFloor);
  for (int64_t age = 1; age < 65'000; ++age) {
    const Millis slack = kToday + Millis{kCount - age + 1} - floor_after(history, kCount - age);
    ASSERT_GE(slack, Millis{0});
    ASSERT_LE(slack, Millis{age <= 8 ? 0 : age / 2}) << age;
  }
}

TEST(CommitHistory, SaysWhenASnapshotIsOlderThanEveryMark) {
  CommitHistory history;
  for (int64_t n = 1; n <= 500'000; ++n) history.add(Xid(n), kToday + Millis{n});
  EXPECT_EQ(floor_after(history, 100'000), kUnknownFloor);
  EXPECT_GT(floor_after(history, 310'000), kToday);
}

TEST(CommitHistory, NeverGivesMoreThanTheLowestUnseenFloor) {
  Seeded random;
  CommitHistory history;
  std::vector<UnixMs> floors;
  for (int i = 0; i < kTrials; ++i) {
    floors.push_back(kToday + Millis{i / 3 - (random.one_in(50) ? random.between(0, 100) : 0)});
    history.add(Xid{floors.size()}, floors.back());
    const int64_t seen = random.between(std::max(i - 300, 0), i);
    ASSERT_LE(floor_after(history, seen), *std::min_element(floors.begin() + seen, floors.end()));
  }
}

}  // namespace
}  // namespace idgen
