// A database's sessions making Snowflakes, as src/pg/snowflake/snowflake.cpp has them do, on fake
// clocks and a fake disk.
#pragma once

#include <memory>
#include <vector>

#include "core/snowflake/lease.h"
#include "support.h"

namespace idgen {

// Each change goes into a log. A crash keeps the log up to some point, and so does a standby.
struct FakeStore {
  // The last entry is what sessions see.
  std::vector<StoredLease> log{{}};
  uint64_t on_disk = 0;
  uint64_t on_standby = 0;
  // How far the WAL writer has been asked to flush.
  uint64_t wanted = 0;
  int writes = 0;
  int flushes = 0;
  bool held = false;
  // The sequence that an old dump sets.
  UnixMs old_dump{};
  // These run in the middle of a step. They may throw, as a crash or an error would.
  std::function<void()> during_write = [] {};
  std::function<void()> during_flush = [] {};
  std::function<void()> during_standby_wait = [] {};

  [[nodiscard]] uint64_t end() const { return log.size() - 1; }
  [[nodiscard]] StoredLease read() const {
    StoredLease stored = log.back();
    if (stored.until == UnixMs{}) stored.from_old_dump = old_dump;
    return stored;
  }

  void lose_all_after(uint64_t position) {
    log = {log.at(position)};
    on_disk = on_standby = wanted = 0;
  }

  template <class Action>
  void locked(Action action) {
    EXPECT_FALSE(std::exchange(held, true));
    try {
      action();
    } catch (...) {
      held = false;
      throw;
    }
    held = false;
  }

  uint64_t write(const StoredLease& stored) {
    during_write();
    log.push_back(stored);
    ++writes;
    return end();
  }
  static void announce(UnixMs /*lease*/) {}

  void flush_soon(uint64_t position) { wanted = position; }
  void flush(uint64_t position) {
    EXPECT_FALSE(held);
    if (position <= on_disk) return;
    ++flushes;
    during_flush();
    on_disk = std::max(on_disk, position);
  }
  bool wait_for_standby(uint64_t position) {
    EXPECT_FALSE(held);
    EXPECT_LE(position, on_disk);
    if (position <= on_standby) return true;
    during_standby_wait();
    on_standby = std::max(on_standby, position);
    return true;
  }
};

struct FakeDatabase {
  struct Memory {
    SnowflakeState state;
    RenewalState renewal;
  };

  std::unique_ptr<Memory> memory = std::make_unique<Memory>();
  // Databases of one server share this.
  std::shared_ptr<ServerSlots> server = std::make_shared<ServerSlots>();
  FakeStore store;
  FakeClocks clocks;
  Share share = Share::all;
  Millis waited{0};
  int clock_warnings = 0;

  Lease<FakeStore, FakeClocks> lease() { return {memory->state, memory->renewal, store, clocks}; }
  [[nodiscard]] UnixMs lease_until() const { return lease_of(memory->state); }
  [[nodiscard]] SnowflakeStream open(const Layout& format, NodeId node) const {
    return good(SnowflakeStream::open(memory->state, *server, format, node, share));
  }
  [[nodiscard]] UnixMs cap(Standby standby) const {
    return standby == Standby::wait ? unix_ms(memory->renewal.on_standby) : kLastMs;
  }

  Now read_clock() {
    ClockWatch& watch = memory->state.watch;
    if (watch.note(watch.highest(), clocks.wall) > Millis{0}) ++clock_warnings;
    return clocks.now();
  }

  int64_t next(const Layout& format, NodeId node, Standby standby = Standby::ignore) {
    const SnowflakeStream stream = open(format, node);
    for (Now now = read_clock();;) {
      const auto id = stream.next(now, clocks, cap(standby));
      if (id.ok()) lease().renew_early(now.time.ms());
      if (id.error.fault != Fault::past_horizon) return good(id);
      if (const Millis wait = good(lease().renew(stream, now.time, standby)); wait > Millis{0}) {
        waited += wait;
        clocks.pass(wait);
        now = read_clock();
      }
    }
  }

  // A start from the log as it was at `position`.
  void start_from(uint64_t position) {
    store.lose_all_after(position);
    memory = std::make_unique<Memory>();
    server = std::make_shared<ServerSlots>();
  }
  void crash() { start_from(store.on_disk); }
};

}  // namespace idgen
