// Keeps Snowflakes from repeating after shared memory is lost. The lease is their horizon, and it
// never passes a time that is on disk. A server that starts carries on from that time.
//
// The lease moves in three steps. A later time is *written* to the record. The record is *flushed*,
// with no lock held. Then the lease is *extended*, in memory and in the sequence that dumps carry.
// While IDs are made steadily, each record is written early, and the server's WAL writer flushes it
// while the one before is in use.
//
// Clocks has now() and steady(). A Store has these, with pg/snowflake/lease_store.h as the model:
//   locked(action)                runs it under the database's lease lock
//   read()                        gives a StoredLease
//   write_record(record)          gives its position in WAL
//   write_spare(time)             the same, for when there is no record
//   write_echo(time)
//   replace_dumped(seen, time)    does nothing if the sequence no longer holds `seen`
//   flush_soon(position), flush(position)
//   wait_for_standby(position)    false if it gave up because none is asked for any more
//   announce(finding)             tells the caller about the dumped sequence
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "core/generators/clock.h"
#include "core/generators/horizon.h"
#include "core/result.h"
#include "core/snowflake/stored_lease.h"
#include "core/snowflake/stream.h"
#include "core/units.h"

namespace idgen {

// The furthest that a lease leads a sound clock. It is extended to kMaxBorrow ahead, and after a
// start it may move one step more without waiting. A start takes longer than a step, so those steps
// do not add up.
inline constexpr Millis kSoundLead = kMaxBorrow + kLeaseStep;

// A reset leaves a lease alone unless it leads by this much. The extra step absorbs the rounding of
// the two clocks, and a start that was quicker than a step.
inline constexpr Millis kResetLead = kSoundLead + kLeaseStep;

// A stored lease may come from another server. Its clock may have been this far ahead of ours
// before that is worth a warning.
inline constexpr Millis kClockSkew{1000};

// A record's life has three equal parts. In the first, the WAL writer may flush it. In the second,
// one caller does so if that is still needed. In the third, it is in use alone.
inline constexpr int kRecordParts = 3;

// A longer wait for a flush counts as this long. After a crash, IDs start as far ahead as the
// record was, and this keeps that to about a minute.
inline constexpr Millis kLongestFlush{10'000};

// How far ahead of the clock a record is dated. One part must hold a flush that queues behind
// another, and the step that sealing may cut off. For a flush of up to 115 ms, kMaxBorrow is
// enough.
constexpr Millis record_span(Millis flush) {
  return std::max(kRecordParts * (2 * flush + kLeaseStep), kMaxBorrow);
}

// One write of the record.
struct LeaseEntry {
  UnixMs until{};
  uint64_t position = 0;
  // How far ahead it was dated.
  Millis span = kMaxBorrow;
  // Within an era the record only rises. A flush of an earlier era's entry proves nothing.
  uint64_t era = 0;
};

// One database's state, beside its SnowflakeState. Sessions on 0.1.0 know nothing of it.
struct RenewalState {
  // The reading of the wall clock from which the next record is due, in Unix ms.
  std::atomic<int64_t> due{0};
  // A synchronous standby has a record that reaches this Unix ms.
  std::atomic<int64_t> on_standby{0};

  // The rest is under the lease lock.
  LeaseEntry written;
  LeaseEntry flushed;
  // What we last set the lease to. If it is anything else, a session on 0.1.0 has moved it.
  UnixMs lease{};
  // The longest recent wait for a flush.
  Millis slowest_flush{0};

  [[nodiscard]] bool is_due(UnixMs now) const { return count(now) >= due.load(); }
};

inline UnixMs lease_of(const SnowflakeState& state) { return unix_ms(state.lease.load()); }

// What a stored lease means for the next ID.
struct Outlook {
  Finding finding;
  // Every stream goes on from past this time.
  UnixMs start;
};

constexpr Outlook outlook(const StoredLease& stored, UnixMs in_memory) {
  // A lease in memory never leaves a stream more than kSoundLead behind it.
  const UnixMs passed =
      in_memory > UnixMs{} ? std::max(in_memory - kSoundLead, UnixMs{}) : stored.kept().until;
  const Finding finding = judge(stored, in_memory, passed);
  return {finding, finding.verdict == Verdict::restored ? std::max(finding.value, passed) : passed};
}

enum class Standby : bool { ignore, wait };

template <class Store, class Clocks>
class Lease {
 public:
  Lease(SnowflakeState& state, RenewalState& renewal, Store& store, Clocks& clocks)
      : state_(state), renewal_(renewal), store_(store), clocks_(clocks) {}

  // Makes memory and disk agree, after a start, a restore or a tool.
  void reconcile() {
    locked([] {});
  }

  // Extends the lease over the stream's next ID, or says how long to wait before asking again. The
  // caller takes that ID with the same `asked_at`: the first slow flush may outlast its record.
  Result<Millis> cover(const SnowflakeStream& stream, WallTime asked_at, Standby standby) {
    Result<Millis> wait = Millis{0};
    UnixMs needed{};
    LeaseEntry entry;
    locked([&] {
      follow_polls();
      const auto slot = stream.peek({asked_at});
      if (!slot.ok()) {
        wait = slot.error;
        return;
      }
      needed = position_time(slot.value.position);
      const UnixMs limit = allowance(needed).until;
      if (needed > lease_of(state_) && sealed_below(limit) < needed) {
        wait = std::min(sealed_above(needed) - limit, kMaxBorrow);
        return;
      }
      if (needed > renewal_.written.until) write_ahead(limit);
      entry = needed <= renewal_.flushed.until ? renewal_.flushed : renewal_.written;
    });
    if (!wait.ok() || wait.value > Millis{0}) return wait;
    flush_then(entry, standby, [&] { extend(allowance(needed)); });
    return wait;
  }

  // Puts the last record into use, and writes the next. Of the callers that find this due, one does
  // it and the others go on.
  void renew_early(UnixMs now) {
    int64_t due = renewal_.due.load();
    if (count(now) < due || !renewal_.due.compare_exchange_strong(due, INT64_MAX)) return;
    LeaseEntry entry;
    locked([&] { entry = renewal_.written; });
    flush_then(entry, Standby::ignore, [&] {
      const Horizon allowed = allowance(state_.latest_time());
      extend(allowed);
      write_ahead(allowed.until);
      store_.flush_soon(renewal_.written.position);
    });
  }

  // Gives up the promise for IDs dated in the future, and goes on from a second past the clock.
  // That second may hold IDs borrowed under a sound clock, so on a healthy database nothing
  // changes.
  void reset() {
    LeaseEntry entry;
    locked([&] {
      const UnixMs now = clocks_.now().time.ms();
      if (std::max(lease_of(state_), state_.latest_time()) >= now + kResetLead) {
        const UnixMs until = sealed_below(now + kMaxBorrow);
        start_era({until, now});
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
    Finding finding;
    uint64_t mended = 0;
    store_.locked([&] {
      stored_ = store_.read();
      const bool lost = stored_.kept().until < lease_of(state_);
      finding = take_up();
      if (lost) mended = renewal_.written.position;
      action();
    });
    // Sessions are using a lease that the disk may lack.
    if (mended != 0) store_.flush(mended);
    store_.announce(finding);
  }

  Finding take_up() {
    const UnixMs lease = lease_of(state_);
    const LeaseRecord kept = stored_.kept();
    const bool as_we_left_it = lease == renewal_.lease && kept.until == renewal_.written.until;
    if (as_we_left_it && stored_.dumped == lease) return {};

    const auto [finding, start] = outlook(stored_, lease);
    // The counters come first, because a new lease tells other sessions that there is no news.
    state_.raise_words(start);
    if (lease == UnixMs{}) state_.watch.observe(kept.clock - kClockSkew);
    if (as_we_left_it && start <= lease) {
      // Only the sequences were changed, and the lease stands.
      set_lease(lease);
    } else {
      // A start, a restore, a renewal by a session on 0.1.0, or a record that came or went.
      start_era({std::max(start, lease), state_.watch.highest()});
    }
    return finding;
  }

  // Sets the record and the lease to one time, with no flush. Unless that time is the lease
  // already, the caller moves the counters to it, so that no ID relies on this write.
  void start_era(LeaseRecord record) {
    const bool moves = record.until != lease_of(state_);
    renewal_.written = {record.until, write(record), kMaxBorrow, renewal_.written.era + 1};
    renewal_.flushed = {};
    renewal_.on_standby = 0;
    // Lets the lease move by one step at once, so that the first ID above it does not wait.
    if (moves) state_.renewed_at = clocks_.steady() - kLeaseStep;
    set_lease(record.until);
  }

  // A poller raises the counters but not the lease (see watermark.h). If it has taken them further
  // than the lease can get in a step, as when the clock has stepped back since, the lease joins
  // them at once.
  void follow_polls() {
    const UnixMs latest = state_.latest_time();
    if (latest <= allowance(latest).until + kLeaseStep) return;
    const UnixMs until = std::min(sealed_above(latest), kLastMs);
    state_.raise_words(until);
    start_era({until, state_.watch.highest()});
  }

  // How far the lease may move now. The wall clock is read first: see allowed_until().
  Horizon allowance(UnixMs needed) {
    const UnixMs wall = clocks_.now().time.ms();
    const SteadyMs steady = clocks_.steady();
    return {allowed_until({lease_of(state_), state_.renewed_at}, needed, wall, steady), steady};
  }

  // Writes the record for a lease that may reach `limit` now, and sets the time for the next.
  void write_ahead(UnixMs limit) {
    const UnixMs present = limit - kMaxBorrow;
    const Millis span = record_span(renewal_.slowest_flush);
    const UnixMs until = std::min(sealed_below(present + span), kLastMs);
    if (until > renewal_.written.until) {
      const uint64_t position = write({until, state_.watch.highest()});
      renewal_.written = {until, position, span, renewal_.written.era};
    }
    // The record in use normally has two parts left: one for the WAL writer, and one for the caller
    // who comes after it. If it has less, each gets half.
    const Millis left = renewal_.flushed.until - present;
    const Millis part = span / kRecordParts;
    renewal_.due =
        count(clocks_.now().time.ms() + (left > Millis{0} ? std::min(part, left / 2) : part));
    // A flush by the WAL writer is not measured, so the last slow one fades. An eighth at a time
    // lets a caller measure it again well before the record is too short for it.
    renewal_.slowest_flush = renewal_.slowest_flush * 7 / 8;
  }

  uint64_t write(LeaseRecord record) {
    if (!stored_.record) return store_.write_spare(record.until);
    stored_.record = record;
    return store_.write_record(record);
  }

  // Waits, with no lock held, until the entry is safe. Then runs `action` under the lock.
  template <class Action>
  void flush_then(LeaseEntry entry, Standby standby, Action action) {
    const SteadyMs start = clocks_.steady();
    store_.flush(entry.position);
    const bool on_standby = standby == Standby::wait && store_.wait_for_standby(entry.position);
    // One long wait may be an outage, not a slow disk. Counting half the entry's span at most lets
    // the next span grow about threefold, so that only repeated waits take it far.
    const Millis waited = std::min(clocks_.steady() - start, entry.span / 2);
    locked([&] {
      renewal_.slowest_flush = std::clamp(waited, renewal_.slowest_flush, kLongestFlush);
      if (entry.era == renewal_.written.era) {
        if (entry.until > renewal_.flushed.until) renewal_.flushed = entry;
        if (on_standby) raise_to(renewal_.on_standby, count(entry.until));
      }
      action();
    });
  }

  void extend(Horizon allowed) {
    const UnixMs until = std::min(sealed_below(allowed.until), renewal_.flushed.until);
    if (until <= lease_of(state_)) return;
    // Should the clock step back, an idle stream must not find the whole step free to borrow.
    state_.raise_words(std::max(until - kSoundLead, UnixMs{}));
    // What is left of the allowance can still be used.
    state_.renewed_at = allowed.moved_at - (allowed.until - until);
    set_lease(until);
  }

  // The record reaches `until`, and comes first in WAL. So no crash keeps the echo and loses it.
  void set_lease(UnixMs until) {
    store_.replace_dumped(stored_.dumped, until);
    if (stored_.record && stored_.record->until >= until) store_.write_echo(echo_of(until));
    stored_.dumped = renewal_.lease = until;
    state_.lease = count(until);
  }

  SnowflakeState& state_;
  RenewalState& renewal_;
  Store& store_;
  Clocks& clocks_;
  // Current while the lock is held.
  StoredLease stored_{};
};

}  // namespace idgen
