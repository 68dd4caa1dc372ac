// A server's sessions making UUIDs and ULIDs, as src/pg/generators has them do, on fake clocks.
#pragma once

#include "core/generators/cluster.h"
#include "support.h"

namespace idgen {

enum class Ordering : bool { backend, cluster };

struct FakeServer {
  FakeClocks clocks;
  Cluster<FakeLock> cluster{};
  Seeded random;
  Millis max_lead = Millis::max();
  Millis waited{0};
  int warnings = 0;
  int looks = 0;

  Now read_clock(Session& session) {
    const Now now = at(clocks.wall, max_lead);
    const auto find_reset = [this] {
      ++looks;
      return &cluster.reset;
    };
    if (note_reading(session, now.time.ms(), clocks, find_reset) > Millis{0}) ++warnings;
    return now;
  }

  template <class Stream>
  Result<Id128> next(Session& session, Stream OrderedStreams::*kind, Ordering ordering) {
    for (bool again = false;; again = true) {
      const Now now = read_clock(session);
      if (ordering == Ordering::backend) return (session.ordered.*kind).next(now, random);
      const auto steady = again ? std::optional{clocks.steady()} : std::nullopt;
      const Attempt attempt = try_in_cluster(cluster, session, kind, now, steady, random);
      if (attempt.id) return *attempt.id;
      waited += attempt.wait;
      clocks.pass(attempt.wait);
    }
  }

  // The time of a new ULID.
  UnixMs next_time(Session& session, Ordering ordering) {
    return ulid_time(good(next(session, &OrderedStreams::ulid, ordering)));
  }

  // The clock is set, a moment after whatever came before.
  void set_clock(UnixMs wall) {
    clocks.pass(Millis{1});
    clocks.wall = wall;
  }

  void reset() { reset_cluster(cluster, clocks.wall, clocks.steady()); }
};

}  // namespace idgen
