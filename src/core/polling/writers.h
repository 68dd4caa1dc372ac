// Polling: how a poll finds the time before which no row can still appear.
//
// Snowflakes are one *family* of IDs, and UUIDv7s and ULIDs the other. For each of the two:
//
// 1. A session that makes IDs takes a WriterSlot.
// 2. Before a transaction's first ID from each source, it publishes a *floor* there: a time that
//    none of its IDs lies before. Then it moves its stream up to the *watermark* (watermark.h).
// 3. When it commits or is prepared, the floor moves into the slot's history, because an older
//    snapshot still does not see its rows (commit_history.h).
// 4. A poll raises the watermark, and then reads the floors. So each transaction either shows its
//    floor to the poll, or sees the new watermark.
// 5. The answer is the lowest of the watermark and the floors that the poll's snapshot cannot see.
// 6. The statement keeps that answer (pg/polling/snapshot_cache.h).
//
// A restart loses the watermarks. Snowflakes then go on from their lease, and UUIDs from a time
// that polls have stored (stored_watermark.h).
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <new>

#include "core/generators/session.h"
#include "core/polling/commit_history.h"
#include "core/polling/watermark.h"
#include "core/snowflake/stream.h"
#include "core/units.h"

namespace idgen {

enum class Family : uint8_t { snowflakes, uuids };

// Its layout is frozen: sessions on 0.2.0 share the Snowflakes' slots.
struct alignas(kCacheLine) WriterSlot {
  // A prepared transaction keeps its slot, so that no later one can overtake it in the history.
  enum class Use : uint8_t { free, session, prepared };

  // The open transaction's.
  std::atomic<UnixMs> floor{kNoFloor};
  std::atomic<Use> use{Use::free};
  std::atomic<uint32_t> database{0};
  // The history is other databases' up to this transaction.
  std::atomic<Xid> inherited{Xid::none};
  CommitHistory history;
};

// A view of one family's WriterSlots. The caller's lock keeps two claims apart. Polls take none.
class WriterPool {
 public:
  // `size` is the number of sessions and prepared transactions that can exist at once.
  WriterPool(WriterSlot* writers, int size, std::atomic<int>& used)
      : writers_(writers), size_(size), used_(used) {}

  // Takes a free WriterSlot of this database, else a new one, else the one that has been idle
  // longest. is_running(xid) says whether a prepared transaction is still unfinished.
  template <class IsRunning>
  WriterSlot* claim(uint32_t database, IsRunning is_running) {
    WriterSlot* found = nullptr;
    for (WriterSlot* writer = writers_; writer != writers_ + used_; ++writer) {
      if (writer->use == WriterSlot::Use::prepared && !is_running(writer->history.last())) {
        writer->use = WriterSlot::Use::free;
      }
      if (writer->use != WriterSlot::Use::free) continue;
      if (writer->database == database) return take(writer, database);
      if (found == nullptr || writer->history.last() < found->history.last()) found = writer;
    }
    if (used_ < size_) {
      found = new (writers_ + used_) WriterSlot{};
      ++used_;
    }
    if (found == nullptr) return nullptr;
    found->inherited = found->history.last();
    return take(found, database);
  }

  // A floor for the database's transactions that are open, or that the snapshot does not see.
  template <class Visible>
  [[nodiscard]] UnixMs floor_of_unseen(uint32_t database, const Visible& visible) const {
    UnixMs floor = kNoFloor;
    for (const WriterSlot* writer = writers_; writer != writers_ + used_; ++writer) {
      if (writer->database == database) {
        // In this order, because a commit adds to the history before it takes its floor down.
        floor = std::min(floor, writer->floor.load());
        floor = std::min(floor, writer->history.floor_of_unseen(visible));
      }
      // Read last, because a claim sets it before it gives the slot to another database.
      if (!visible(writer->inherited.load())) return kUnknownFloor;
    }
    return floor;
  }

 private:
  static WriterSlot* take(WriterSlot* writer, uint32_t database) {
    writer->use = WriterSlot::Use::session;
    writer->database = database;
    return writer;
  }

  WriterSlot* writers_;
  int size_;
  std::atomic<int>& used_;
};

// A bit for each sequence of rising IDs in a family, as long as all of them have one watermark.
enum class IdSource : uint64_t { none };

static_assert(SnowflakeState::kCounters * LayoutWatermarks::kCount <= 64);
constexpr IdSource snowflake_source(size_t counter, size_t watermark) {
  return IdSource{uint64_t{1} << (counter * LayoutWatermarks::kCount + watermark)};
}
constexpr IdSource source_of(V7Stream OrderedStreams::* /*kind*/) { return IdSource{1}; }
constexpr IdSource source_of(UlidStream OrderedStreams::* /*kind*/) { return IdSource{2}; }

// One session's side of its WriterSlot.
class XactTracker {
 public:
  WriterSlot* writer = nullptr;

  // Whether the source's next ID needs no more than to be made.
  [[nodiscard]] bool covers(IdSource source) const {
    return (sources_ & static_cast<uint64_t>(source)) != 0;
  }
  [[nodiscard]] UnixMs floor() const { return floor_; }

  // These three need a WriterSlot. next() makes the ID, and may fail.
  template <class Next>
  int64_t make_snowflake(const SnowflakeStream& stream, IdSource source, const Watermark& watermark,
                         Next next) {
    expect(stream.latest_time());
    stream.skip_to_tick_of(watermark.time.load());
    const int64_t id = next();
    note(source, stream.layout().timeline.start_of(id >> stream.layout().time_shift));
    return id;
  }

  // The session has noted `now`, and so has obeyed any reset.
  template <class Stream, class Clocks, class Next>
  Id128 make_uuid(Session& session, Stream OrderedStreams::*kind, UnixMs now,
                  const Watermark& watermark, Clocks& clocks, Next next) {
    expect(std::max((session.ordered.*kind).time(), now));
    // Up to `now` too, because next() may read the clock again and find it behind.
    follow_watermark(session, session.ordered.*kind, std::max(watermark.time.load(), now), clocks);
    const Id128 id = next();
    // A UUIDv7 holds its milliseconds where a ULID does.
    note(source_of(kind), ulid_time(id));
    return id;
  }

  // Holds pollers at `floor` until the transaction ends.
  void hold(UnixMs floor) { note(IdSource::none, floor); }

  // After an error that the transaction survives. It may have come from next().
  void recover() const {
    if (writer != nullptr) publish(floor_);
  }

  // After the transaction has committed, or with Xid::none if it has stored nothing.
  void finish(Xid xid) {
    if (writer == nullptr) return;
    if (xid != Xid::none && floor_ != kNoFloor) writer->history.add(xid, floor_);
    sources_ = 0;
    floor_ = kNoFloor;
    publish(floor_);
  }

  void prepare(Xid xid) {
    const bool made_ids = floor_ != kNoFloor;
    finish(xid);
    if (made_ids) leave(WriterSlot::Use::prepared);
  }

  void end_session() {
    finish(Xid::none);
    if (writer != nullptr) leave(WriterSlot::Use::free);
  }

 private:
  // The next ID will not lie before `earliest`. No later read may overtake this write.
  void expect(UnixMs earliest) const { writer->floor.store(std::min(floor_, earliest)); }

  // The ID's own time is a better floor, since an idle source's last ID may be very old.
  void note(IdSource source, UnixMs dated) {
    sources_ |= static_cast<uint64_t>(source);
    floor_ = std::min(floor_, dated);
    publish(floor_);
  }

  void publish(UnixMs floor) const { writer->floor.store(floor, std::memory_order_release); }

  void leave(WriterSlot::Use use) {
    writer->use = use;
    writer = nullptr;
  }

  uint64_t sources_ = 0;
  UnixMs floor_ = kNoFloor;
};

}  // namespace idgen
