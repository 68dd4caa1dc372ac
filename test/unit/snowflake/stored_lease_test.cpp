#include "core/snowflake/stored_lease.h"

#include "support.h"

namespace idgen {
namespace {

constexpr UnixMs kOurs = sealed_below(kToday);
constexpr UnixMs kTheirs = sealed_below(kToday + kHour);
constexpr StoredLease kUsed{kOurs, echo_of(kOurs), LeaseRecord{kOurs, kToday}};
constexpr StoredLease kNew{{}, {}, LeaseRecord{}};

// As after a start.
Finding finding(StoredLease stored, UnixMs dumped, std::optional<UnixMs> spare) {
  stored.dumped = dumped;
  stored.spare = spare.value_or(stored.spare);
  return judge(stored, UnixMs{}, stored.kept().until);
}
Verdict verdict(StoredLease stored, UnixMs dumped, std::optional<UnixMs> spare = std::nullopt) {
  return finding(stored, dumped, spare).verdict;
}

TEST(StoredLease, ASealedTimeLiesWithinAStepOnEitherSide) {
  for (UnixMs time = kToday; time < kToday + 3 * kLeaseStep; time += Millis{1}) {
    EXPECT_EQ(count(sealed_below(time)) % kLeaseStep.count(), 1);
    EXPECT_TRUE(time - kLeaseStep < sealed_below(time) && sealed_below(time) <= time);
    EXPECT_TRUE(time <= sealed_above(time) && sealed_above(time) < time + kLeaseStep);
    EXPECT_EQ(sealed_below(sealed_above(time)), sealed_above(time));
  }
}

TEST(StoredLease, NoRoundMarginOrFactorKeepsTheSeal) {
  for (int64_t power = 1; power <= 1'000'000'000'000; power *= 10) {
    for (int64_t digits = 1; digits < 100; ++digits) {
      EXPECT_EQ(verdict(kUsed, kOurs + Millis{digits * power}), Verdict::ignored);
    }
    EXPECT_NE(verdict(kUsed, kOurs + Millis{power - 1}), Verdict::restored);
  }
  for (int bits = 0; bits < 47; ++bits) {
    EXPECT_EQ(verdict(kUsed, kOurs + Millis{int64_t{1} << bits}), Verdict::ignored);
  }
  for (int64_t factor = 2; factor <= 100; ++factor) {
    EXPECT_EQ(verdict(kUsed, unix_ms(count(kOurs) * factor)), Verdict::ignored);
  }
}

TEST(StoredLease, TheEchoCatchesWhatKeepsTheSeal) {
  const Millis margin = 1000 * kLeaseStep;
  EXPECT_EQ(verdict(kUsed, kOurs + margin, kUsed.spare + margin), Verdict::ignored);
  EXPECT_EQ(verdict(kUsed, unix_ms(count(kOurs) * 104), unix_ms(count(kUsed.spare) * 104)),
            Verdict::ignored);
  EXPECT_EQ(verdict(kUsed, kTheirs, echo_of(kTheirs)), Verdict::ignored);
  EXPECT_EQ(verdict(kUsed, kTheirs), Verdict::restored);
}

TEST(StoredLease, ANewDatabaseTakesAllButAToolsCertainWork) {
  EXPECT_EQ(verdict(kNew, kTheirs), Verdict::restored);
  EXPECT_EQ(verdict(kNew, kToday), Verdict::restored);
  EXPECT_EQ(verdict(kNew, kToday, unix_ms(1000)), Verdict::restored);
  EXPECT_EQ(verdict(kNew, kTheirs, echo_of(kTheirs)), Verdict::restored);
  EXPECT_EQ(verdict(kNew, kTheirs + kHour, echo_of(kTheirs) + kHour), Verdict::ignored);
  EXPECT_EQ(verdict(kNew, kToday + kHour, kToday + kHour), Verdict::ignored);
}

TEST(StoredLease, ANewDatabaseSeesThroughAMarginAddedAfterTheRestore) {
  EXPECT_EQ(finding(kNew, kTheirs + kHour, UnixMs{kHour}).value, kTheirs);
  // The margin came first, or the database is not new.
  EXPECT_EQ(finding(kNew, kTheirs, UnixMs{kLeaseStep}).value, kTheirs);
  EXPECT_EQ(verdict(kUsed, kTheirs + kHour, UnixMs{kHour}), Verdict::ignored);
}

TEST(StoredLease, AValueThatIsNoTimeMattersOnlyToANewDatabase) {
  for (const int64_t value : {INT64_MIN, int64_t{1}, int64_t{10'000'000}, INT64_MAX}) {
    EXPECT_EQ(verdict(kNew, unix_ms(value), unix_ms(value)), Verdict::unusable);
    EXPECT_EQ(verdict(kUsed, unix_ms(value), unix_ms(value)), Verdict::no_news);
  }
  EXPECT_EQ(verdict(kNew, UnixMs{}), Verdict::no_news);
}

TEST(StoredLease, TheSpareCountsWhereItHoldsAWholeLease) {
  EXPECT_EQ(kUsed.kept().until, kOurs);
  EXPECT_EQ((StoredLease{kTheirs, kTheirs, kUsed.record, false}.kept().until), kOurs);
  EXPECT_EQ((StoredLease{kTheirs, kTheirs, kUsed.record, true}.kept().until), kTheirs);
  EXPECT_EQ((StoredLease{{}, kTheirs, std::nullopt, true}.kept().clock), kTheirs - kMaxBorrow);
  EXPECT_EQ((StoredLease{{}, UnixMs::max(), kUsed.record, true}.kept().until), kOurs);
}

}  // namespace
}  // namespace idgen
