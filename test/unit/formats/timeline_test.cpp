#include "core/formats/timeline.h"

#include "core/formats/ulid.h"
#include "core/formats/uuid.h"
#include "support.h"

namespace idgen {
namespace {

// Near a tick's edge, near an end of the timeline, or infinite.
UnixUs tricky_time(Seeded& random, const Timeline& line, int64_t tick) {
  if (random.one_in(10)) return random.one_in(2) ? UnixUs::min() : UnixUs::max();
  const int64_t spread = random.one_in(2) ? 1 : Micros{line.tick}.count();
  return line.start_of(tick + random.between(-1, 2)) + Micros{random.between(-spread, spread)};
}

// `make` gives a random ID of a tick.
template <class Format, class Make>
void check_bounds(const Format& format, Seeded& random, Make make) {
  const Timeline& line = format.timeline;
  const int64_t edge = random.one_in(2) ? 0 : line.last_tick;
  const int64_t tick = random.one_in(4) ? edge : random.between(0, line.last_tick);
  const UnixUs start = line.start_of(tick);
  const UnixUs inside = start + Micros{random.between(0, Micros{line.tick}.count() - 1)};
  const auto id = make(inside);

  ASSERT_FALSE(id < bound_at(format, inside, End::first));
  ASSERT_FALSE(bound_at(format, inside, End::last) < id);
  if (tick < line.last_tick) {
    ASSERT_LT(bound_at(format, inside, End::last),
              bound_at(format, inside + line.tick, End::first));
  }
  ASSERT_EQ(bound_at(format, UnixUs::min(), End::last), format.first_id(0));
  ASSERT_EQ(bound_at(format, line.end(), End::first), format.last_id(line.last_tick));

  const Period period{tricky_time(random, line, tick), tricky_time(random, line, tick)};
  const bool within = !(id < bound_within(format, period, End::first)) &&
                      !(bound_within(format, period, End::last) < id);
  ASSERT_EQ(within, period.first <= start && start <= period.last);
}

TEST(Timeline, BoundsOfUuidv7AndUlid) {
  Seeded random;
  for (int i = 0; i < kTrials; ++i) {
    check_bounds(V7Format{}, random, [&](UnixUs t) { return good(v7_at(t, random.next())); });
    check_bounds(UlidFormat{}, random, [&](UnixUs t) { return good(ulid_at(t, random.id())); });
  }
}

TEST(Timeline, BoundsOfEveryLayout) {
  Seeded random;
  const auto check = [&](const Layout& format) {
    check_bounds(format, random, [&](UnixUs t) {
      const auto node = static_cast<NodeId>(random.between(0, format.max_node));
      return good(format.encode(t, node, random.between(0, format.max_sequence)));
    });
  };
  for (int i = 0; i < kTrials; ++i) {
    for (const Preset& preset : kPresets) check(Layout{preset.spec});
    check(random_layout(random));
  }
}

}  // namespace
}  // namespace idgen
