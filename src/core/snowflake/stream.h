// Snowflakes: how all of a database's sessions make them, with no lock.
//
// 1. A *stream* is the IDs of one node and layout. It has a shared counter, which holds the
//    *position* of its last ID: Unix time in 1/65536 ms.
// 2. The layout cuts each tick into one slot for each sequence number. An ID takes the first slot
//    past the counter, or the first of the clock's tick if that is later. It passes over the slots
//    that are not in this server's *share* of the tick.
// 3. If that tick ends past the lease, the caller renews the lease first (lease.h). So a tick that
//    holds an ID is never used again after a start, where a lower node would sort below that ID.
// 4. A compare-and-swap moves the counter to the slot.
// 5. If another database of the server has taken that slot, it starts over (taken_slots.h).
//
// Positions mean the same in every layout. So streams can share a counter, and one lease in
// milliseconds covers them all.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/formats/id128.h"
#include "core/formats/layout.h"
#include "core/generators/clock.h"
#include "core/result.h"
#include "core/snowflake/position.h"
#include "core/snowflake/stream_key.h"
#include "core/snowflake/taken_slots.h"
#include "core/units.h"

namespace idgen {

struct alignas(kCacheLine) Counter {
  std::atomic<uint64_t> position{0};
  std::atomic<uint64_t> owner{0};
};

// One database's shared state. Its layout is frozen: see pg/server/first_segment.h.
struct SnowflakeState {
  static constexpr size_t kCounters = 8;

  // No ID lies past this Unix ms, and it is on disk. lease.h moves it.
  std::atomic<int64_t> lease{0};
  SteadyMs renewed_at{};
  ClockWatch watch;
  // Zero while the lease's row is in a table that is committed. Otherwise only the transaction with
  // this ID can rely on the lease, and any other calls Lease::sync() first.
  std::atomic<uint32_t> uncommitted_by{0};
  Counter counters[kCounters];

  [[nodiscard]] uint64_t latest_position() const {
    uint64_t latest = 0;
    for (const Counter& counter : counters) latest = std::max(latest, counter.position.load());
    return latest;
  }
  [[nodiscard]] UnixMs latest_time() const { return position_time(latest_position()); }

  // Every later ID lies past `time`.
  void raise_counters(UnixMs time) {
    for (Counter& counter : counters) raise_to(counter.position, last_position(time));
  }
};

// Which of each tick's sequence numbers a server uses.
enum class Share : uint8_t { all, lower_half, upper_half };

// A promotion gives a standby's timeline one more ancestor than its primary's has. So the two take
// different halves, although they have the same node and cannot hear from each other. The halves
// differ in their highest bit, which leaves the lowest to whoever shards by them.
constexpr Share share_of_timeline(int ancestors) {
  return ancestors % 2 == 0 ? Share::lower_half : Share::upper_half;
}

// One session's handle on the IDs of one node and layout.
class SnowflakeStream {
 public:
  struct Slot {
    uint64_t position;
    int64_t tick;
    int64_t sequence;
    // The last millisecond of the tick.
    UnixMs until{};
  };

  constexpr SnowflakeStream() = default;

  static Result<SnowflakeStream> open(SnowflakeState& state, ServerSlots& server,
                                      const Layout& layout, NodeId node, Share share) {
    if (const Error error = layout.check(node)) return error;
    return SnowflakeStream{state, server, layout, node, share};
  }

  [[nodiscard]] SnowflakeState& state() const { return *state_; }
  [[nodiscard]] NodeId node() const { return node_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] size_t counter_index() const {
    return static_cast<size_t>(counter_ - state_->counters);
  }
  [[nodiscard]] UnixMs latest_time() const { return position_time(counter_->position.load()); }

  // What next() would give, in the usual case: ticks of 1 ms, no limit reached and no other session
  // in between. Otherwise zero. `wall` is not before 1970.
  [[gnu::always_inline]] [[nodiscard]] int64_t try_next(UnixMs wall, Millis max_lead,
                                                        UnixMs cap = kLastMs) const {
    uint64_t last = counter_->position.load(std::memory_order_acquire);
    uint64_t position = std::max(last | slot_mask_, first_position(wall) - 1) + 1;
    if ((position & kUpperHalf) == other_half_) position = (position | (kUpperHalf - 1)) + 1;
    const UnixMs time = position_time(position);
    const int64_t tick = (time - layout_.timeline.epoch).count();
    // Compared as unsigned, so that whatever wrapped around or lies before the start fails too.
    if (static_cast<uint64_t>(tick - 1) >= plain_ticks_ ||
        static_cast<uint64_t>((time - wall).count()) > static_cast<uint64_t>(max_lead.count()) ||
        count(time) > state_->lease.load(std::memory_order_acquire) || time > cap ||
        !counter_->position.compare_exchange_strong(last, position) ||
        !taken_->try_take(position, wall)) {
      return 0;
    }
    const auto sequence = static_cast<int64_t>((position & low_bits(kPositionBits)) >> slot_bits_);
    return layout_.first_id(tick) | node_bits_ | sequence << layout_.sequence_shift;
  }

  // Fault::past_horizon asks for Lease::renew(). The caller may set a `cap` below the lease.
  template <class Clocks>
  Result<int64_t> next(Now now, Clocks& clocks, UnixMs cap = kLastMs) const {
    uint64_t last = counter_->position.load(std::memory_order_acquire);
    for (;;) {
      const auto slot = slot_after(last, now);
      if (!slot.ok()) return slot.error;
      // Read after the counter: a reset lowers the lease first.
      const UnixMs lease = unix_ms(state_->lease.load(std::memory_order_acquire));
      if (slot.value.until > std::min(lease, cap)) return Error{Fault::past_horizon};
      if (!counter_->position.compare_exchange_weak(last, slot.value.position)) continue;
      last = slot.value.position;
      const uint64_t taken = taken_->take(last, clocks);
      if (taken == 0) return layout_.pack(slot.value.tick, node_, slot.value.sequence);
      if (counter_->position.compare_exchange_strong(last, taken)) last = taken;
    }
  }

  // Every later ID lies in the tick that holds `time`, or after it. The lease stays as it is, and
  // catches up with the next ID: see Lease::follow_polls().
  void skip_to_tick_of(UnixMs time) const {
    if (time <= latest_time()) return;
    const Timeline& line = layout_.timeline;
    const int64_t tick =
        line.tick == Millis{1} ? (time - line.epoch).count() : line.nearest_tick(time);
    if (tick > 0) raise_to(counter_->position, first_position(line.start_of(tick)) - 1);
  }

  // The slot that next() would try for.
  Result<Slot> peek(Now now) const { return slot_after(counter_->position.load(), now); }

 private:
  static constexpr uint64_t kUpperHalf = uint64_t{1} << (kPositionBits - 1);

  SnowflakeStream(SnowflakeState& state, ServerSlots& server, const Layout& layout, NodeId node,
                  Share share)
      : state_(&state),
        counter_(&place_for(state.counters, stream_key(layout, node))),
        taken_(&place_for(server.rings, stream_key(layout, node))),
        layout_(layout),
        node_(node),
        other_half_(share == Share::all          ? 1
                    : share == Share::lower_half ? kUpperHalf
                                                 : 0),
        slot_bits_(kPositionBits - std::min(layout.sequence_bits, kPositionBits)),
        slot_mask_(low_bits(slot_bits_)),
        node_bits_(layout.pack(0, node, 0)),
        plain_ticks_(static_cast<uint64_t>(
            layout.timeline.tick == Millis{1} ? layout.timeline.last_tick : 0)) {}

  Result<Slot> slot_after(uint64_t last, Now now) const {
    const Timeline& line = layout_.timeline;
    const UnixMs wall = now.time.ms();
    const UnixMs reached = std::max(wall, position_time(last));
    if (reached < line.epoch || reached >= line.end()) return line.range_error(reached);

    // Starting at the epoch skips the very first slot, whose ID on node 0 would be zero.
    const uint64_t origin = first_position(line.epoch);
    const uint64_t taken = std::max(last, origin) - origin;
    const uint64_t clock = first_position(std::max(wall, line.epoch)) - origin;
    Slot slot = first_free(taken, clock);
    if (slot.tick > line.last_tick) return line.range_error(line.end());
    if (const Error error = now.check_lead(line.start_of(slot.tick))) return error;
    slot.position += origin;
    slot.until = line.start_of(slot.tick + 1) - Millis{1};
    return slot;
  }

  // Positions here count from the epoch.
  [[nodiscard]] Slot first_free(uint64_t taken, uint64_t clock) const {
    const uint64_t span = first_position(UnixMs{layout_.timeline.tick});
    // A slot is at least one position wide, so the widest sequence fields go partly unused.
    int bits = layout_.sequence_bits;
    while (uint64_t{1} << bits > span) --bits;

    const uint64_t after_taken = (taken / span << bits) + (taken % span << bits) / span + 1;
    uint64_t slot = std::max(after_taken, clock / span << bits);
    if ((slot >> (bits - 1) & 1) * kUpperHalf == other_half_)
      slot = (slot | low_bits(bits - 1)) + 1;
    const uint64_t tick = slot >> bits;
    const uint64_t sequence = slot & low_bits(bits);
    return {tick * span + ((sequence * span + low_bits(bits)) >> bits), static_cast<int64_t>(tick),
            static_cast<int64_t>(sequence)};
  }

  SnowflakeState* state_ = nullptr;
  Counter* counter_ = nullptr;
  TakenSlots* taken_ = nullptr;
  Layout layout_{};
  NodeId node_{};
  // What `position & kUpperHalf` is in the half that we leave out, with ticks of 1 ms. 1 if none.
  uint64_t other_half_ = 1;
  // For try_next(), where a slot spans 1 << slot_bits_ positions.
  int slot_bits_ = 0;
  uint64_t slot_mask_ = 0;
  int64_t node_bits_ = 0;
  uint64_t plain_ticks_ = 0;
};

}  // namespace idgen
