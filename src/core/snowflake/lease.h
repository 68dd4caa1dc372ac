// The lease keeps Snowflakes from repeating after shared memory is lost.
//
// 1. No ID is dated past the lease, a time in shared memory.
// 2. To renew it, a session writes a later time to the lease's row, which goes through WAL.
// 3. It flushes that WAL with no lock held, and waits for a standby if its commits do.
// 4. It extends the lease, no further than the row.
// 5. While IDs are made steadily, the next row is written early, and the WAL writer flushes it.
// 6. After a start, IDs go on from the time in the row. A restore raises the row and memory alike.
//
// Clocks has now() and steady(). A Store has these, with pg/snowflake/lease_store.h as the model:
//   locked(action)                runs it under the database's lease lock
//   read()                        gives a StoredLease
//   write(stored)                 gives the change's position in WAL
//   announce(lease)               is told of each new value of the lease in memory
//   flush_soon(position), flush(position)
//   wait_for_standby(position)    false if it gave up because none is asked for any more
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/generators/clock.h"
#include "core/generators/horizon.h"
#include "core/result.h"
#include "core/snowflake/stored_lease.h"
#include "core/snowflake/stream.h"
#include "core/units.h"

namespace idgen {

// A reset leaves a lease alone unless it leads by this much. The extra step absorbs the rounding of
// the two clocks, and a start that was quicker than a step.
inline constexpr Millis kResetLead = kSoundLead + kMinAdvance;

// A stored lease may come from another server. Its clock may have been this far ahead of ours
// before that is worth a warning.
inline constexpr Millis kClockSkew{1000};

// The time that one write covers has three equal parts. In the first, the WAL writer may flush it.
// In the second, one caller does so if that is still needed. In the third, it is in use alone.
inline constexpr int kSpanParts = 3;

// A longer wait for a flush counts as this long. After a crash, IDs start as far ahead as the row
// was, and this keeps that to about a minute.
inline constexpr Millis kLongestFlush{10'000};

// How far ahead of the clock the row is dated. One part must hold a flush that queues behind
// another, and one step of the lease. For a flush of up to 116 ms, kMaxBorrow is enough.
constexpr Millis row_span(Millis flush) {
  return std::max(kSpanParts * (2 * flush + kMinAdvance), kMaxBorrow);
}

static_assert(row_span(kLongestFlush) + 2 * kLongestTick < TakenSlots::kRing);

// One write of the row.
struct LeaseWrite {
  UnixMs until{};
  uint64_t position = 0;
  // How far ahead it was dated.
  Millis span = kMaxBorrow;
  // Within a generation the row only rises. A flush of an earlier one's write proves nothing.
  uint64_t generation = 0;
};

// One database's shared state, beside its SnowflakeState. Its layout is frozen.
struct RenewalState {
  // The reading of the wall clock from which the next write is due, in Unix ms.
  std::atomic<int64_t> due{0};
  // A synchronous standby has a row that reaches this Unix ms.
  std::atomic<int64_t> on_standby{0};

  // The rest is under the lease lock.
  LeaseWrite written;
  LeaseWrite flushed;
  // What we last set the lease to. Before the update, a session on 0.1.0 can move it too.
  UnixMs lease{};
  // The longest recent wait for a flush.
  Millis slowest_flush{0};

  [[nodiscard]] bool is_due(UnixMs now) const { return count(now) >= due.load(); }
};

inline UnixMs lease_of(const SnowflakeState& state) { return unix_ms(state.lease.load()); }

// The time on disk that every stream must pass before its next ID. While memory has a lease, the
// streams are past the row's IDs already.
constexpr UnixMs start_point(const StoredLease& stored, UnixMs in_memory) {
  return std::max(stored.from_old_dump, in_memory == UnixMs{} ? stored.until : UnixMs{});
}

enum class Standby : bool { ignore, wait };

template <class Store, class Clocks>
class Lease {
 public:
  Lease(SnowflakeState& state, RenewalState& renewal, Store& store, Clocks& clocks)
      : state_(state), renewal_(renewal), store_(store), clocks_(clocks) {}

  // Makes memory and disk agree.
  void sync() {
    locked([] {});
  }

  // Extends the lease over the stream's next ID, or says how long to wait before asking again. The
  // caller takes that ID with the same `asked_at`: the first slow flush may outlast its row.
  Result<Millis> renew(const SnowflakeStream& stream, WallTime asked_at, Standby standby) {
    Result<Millis> wait = Millis{0};
    UnixMs needed{};
    LeaseWrite entry;
    locked([&] {
      follow_polls();
      const auto slot = stream.peek({asked_at});
      if (!slot.ok()) {
        wait = slot.error;
        return;
      }
      needed = slot.value.until;
      const UnixMs lease = lease_of(state_);
      const UnixMs limit = allowance(needed).until;
      if (const UnixMs wanted = std::max(needed, lease + kMinAdvance);
          needed > lease && limit < wanted) {
        wait = std::min(wanted - limit, kMaxBorrow);
        return;
      }
      if (needed > renewal_.written.until) write_ahead(limit);
      entry = needed <= renewal_.flushed.until ? renewal_.flushed : renewal_.written;
    });
    if (!wait.ok() || wait.value > Millis{0}) return wait;
    flush_then(entry, standby, [&] { extend(allowance(needed)); });
    return wait;
  }

  // Puts the last write into use, and makes the next. Of the callers that find this due, one does
  // it and the others go on.
  void renew_early(UnixMs now) {
    int64_t due = renewal_.due.load();
    if (count(now) < due || !renewal_.due.compare_exchange_strong(due, INT64_MAX)) return;
    LeaseWrite entry;
    locked([&] { entry = renewal_.written; });
    flush_then(entry, Standby::ignore, [&] {
      const Horizon allowed = allowance(state_.latest_time());
      extend(allowed);
      write_ahead(allowed.until);
      store_.flush_soon(renewal_.written.position);
    });
  }

  // Moves every stream past `until`, for good. This never lowers anything.
  void raise(UnixMs until, Standby standby) {
    LeaseWrite entry;
    locked([&] {
      skip_to(until);
      entry = renewal_.written;
    });
    flush_then(entry, standby, [] {});
  }

  // Gives up the promise for IDs dated in the future, and goes on from a second past the clock.
  // That second may hold IDs borrowed under a sound clock, so on a healthy database nothing
  // changes.
  void reset() {
    LeaseWrite entry;
    locked([&] {
      const UnixMs now = clocks_.now().time.ms();
      if (std::max(lease_of(state_), state_.latest_time()) >= now + kResetLead) {
        const UnixMs until = now + kMaxBorrow - Millis{1};
        start_generation(until, now);
        for (Counter& counter : state_.counters) counter.position = last_position(until);
        state_.watch.reset();
      }
      entry = renewal_.written;
    });
    store_.flush(entry.position);
  }

 private:
  // Whoever takes the lock first takes up what has changed on disk.
  template <class Action>
  void locked(Action action) {
    uint64_t mended = 0;
    store_.locked([&] {
      const StoredLease stored = store_.read();
      const bool lost = stored.until < lease_of(state_);
      take_up(stored);
      if (lost) mended = renewal_.written.position;
      action();
    });
    // Sessions are using a lease that the disk may lack.
    if (mended != 0) store_.flush(mended);
  }

  // The row differs from our last write after a start, after a renewal by a session on 0.1.0, and
  // if the table is new or its creation was rolled back.
  void take_up(const StoredLease& stored) {
    const UnixMs lease = lease_of(state_);
    const UnixMs written = renewal_.written.until;
    if (lease == renewal_.lease && stored.until == written && stored.from_old_dump == UnixMs{}) {
      return;
    }
    const bool row_is_known = stored.until == written || stored.until == lease;
    const UnixMs start = std::max(stored.from_old_dump, row_is_known ? UnixMs{} : stored.until);
    // The counters come first, because a new lease tells other sessions that there is no news.
    state_.raise_counters(start);
    if (lease == UnixMs{}) state_.watch.observe(stored.clock - kClockSkew);
    start_generation(std::max(start, lease), state_.watch.highest());
  }

  void skip_to(UnixMs until) {
    state_.raise_counters(until);
    if (until > lease_of(state_)) start_generation(until, state_.watch.highest());
  }

  // Sets the row and the lease to one time, with no flush. Unless that time is the lease already,
  // the caller moves the counters to it, so that no ID relies on this write.
  void start_generation(UnixMs until, UnixMs clock) {
    const uint64_t position = store_.write({until, clock});
    renewal_.written = {until, position, kMaxBorrow, renewal_.written.generation + 1};
    renewal_.flushed = {};
    renewal_.on_standby = 0;
    // Lets the lease move by one step at once, so that the first ID above it does not wait.
    if (until != lease_of(state_)) state_.renewed_at = clocks_.steady() - kMinAdvance;
    set_lease(until);
  }

  // A watermark moves a counter but not the lease (see polling/watermark.h). If it has taken one
  // further than the lease can get in a step, as when the clock has stepped back since, the lease
  // joins it at once.
  void follow_polls() {
    const UnixMs latest = state_.latest_time();
    if (latest > allowance(latest).until + kMinAdvance) skip_to(latest);
  }

  // How far the lease may move now. The wall clock is read first: see allowed_until().
  Horizon allowance(UnixMs needed) {
    const UnixMs wall = clocks_.now().time.ms();
    const SteadyMs steady = clocks_.steady();
    return {allowed_until({lease_of(state_), state_.renewed_at}, needed, wall, steady), steady};
  }

  // Writes the row for a lease that may reach `limit` now, and sets the time for the next write.
  void write_ahead(UnixMs limit) {
    const UnixMs present = limit - kMaxBorrow;
    const Millis span = row_span(renewal_.slowest_flush);
    const UnixMs until = std::min(present + span, kLastMs);
    if (until > renewal_.written.until) {
      const uint64_t position = store_.write({until, state_.watch.highest()});
      renewal_.written = {until, position, span, renewal_.written.generation};
    }
    // The write in use normally has two parts left: one for the WAL writer, and one for the caller
    // who comes after it. If it has less, each gets half.
    const Millis left = renewal_.flushed.until - present;
    const Millis part = span / kSpanParts;
    renewal_.due =
        count(clocks_.now().time.ms() + (left > Millis{0} ? std::min(part, left / 2) : part));
    // A flush by the WAL writer is not measured, so the last slow one fades. An eighth at a time
    // lets a caller measure it again well before the span is too short for it.
    renewal_.slowest_flush = renewal_.slowest_flush * 7 / 8;
  }

  // Waits, with no lock held, until the entry is safe. Then runs `action` under the lock.
  template <class Action>
  void flush_then(LeaseWrite entry, Standby standby, Action action) {
    const SteadyMs start = clocks_.steady();
    store_.flush(entry.position);
    const bool on_standby = standby == Standby::wait && store_.wait_for_standby(entry.position);
    // One long wait may be an outage, not a slow disk. Counting half the entry's span at most lets
    // the next span grow about threefold, so that only repeated waits take it far.
    const Millis waited = std::min(clocks_.steady() - start, entry.span / 2);
    locked([&] {
      renewal_.slowest_flush = std::clamp(waited, renewal_.slowest_flush, kLongestFlush);
      if (entry.generation == renewal_.written.generation) {
        if (entry.until > renewal_.flushed.until) renewal_.flushed = entry;
        if (on_standby) raise_to(renewal_.on_standby, count(entry.until));
      }
      action();
    });
  }

  void extend(Horizon allowed) {
    const UnixMs until = std::min(allowed.until, renewal_.flushed.until);
    if (until <= lease_of(state_)) return;
    // Should the clock step back, an idle stream must not find the whole step free to borrow.
    state_.raise_counters(std::max(until - kSoundLead, UnixMs{}));
    // What is left of the allowance can still be used.
    state_.renewed_at = allowed.moved_at - (allowed.until - until);
    set_lease(until);
  }

  void set_lease(UnixMs until) {
    store_.announce(until);
    renewal_.lease = until;
    state_.lease = count(until);
  }

  SnowflakeState& state_;
  RenewalState& renewal_;
  Store& store_;
  Clocks& clocks_;
};

}  // namespace idgen
