#include "pg/polling/uuid_state.h"

#include <new>

#include "pg/polling/watermark_store.h"
#include "pg/server/database_row.h"

namespace idgen::pg {
namespace {

// The segment holds a header, the WriterSlots, and a Slot for each session that can exist.
struct alignas(WriterSlot) UuidHeader : WritersHeader {};

struct Slot {
  Oid database = InvalidOid;
  // Differs in a new database that has a dropped one's OID.
  TransactionId row = InvalidTransactionId;
  std::atomic<int> sessions{0};
  StoredWatermark watermark;
};

UuidHeader* header = nullptr;
Slot* own_slot = nullptr;

WriterSlot* writers_after(UuidHeader* start) { return reinterpret_cast<WriterSlot*>(start + 1); }
Slot* slots_after(UuidHeader* start) {
  return reinterpret_cast<Slot*>(writers_after(start) + writer_count());
}

void init_segment(void* segment) {
  auto* fresh = new (start_of<UuidHeader>(segment)) UuidHeader{};
  for (int i = 0; i < MaxBackends; ++i) new (slots_after(fresh) + i) Slot{};
}

UuidHeader* attach(IfFull if_full) {
  // The server never frees any of the memory that was lacking.
  static bool is_full = false;
  if (header == nullptr && (!is_full || if_full == IfFull::fail)) {
    header = start_of<UuidHeader>(attach_segment(uuid_segment(), if_full));
    is_full = header == nullptr;
  }
  return header;
}

// Gives this database's slot, else an empty one, else the idle one that was polled longest ago.
Slot* find_slot() {
  Slot* idle = nullptr;
  for (Slot* slot = slots_after(header); slot != slots_after(header) + MaxBackends; ++slot) {
    if (slot->database == MyDatabaseId || slot->database == InvalidOid) return slot;
    if (slot->sessions != 0) continue;
    if (idle == nullptr || slot->watermark.time.load() < idle->watermark.time.load()) idle = slot;
  }
  if (idle == nullptr) elog(ERROR, "idgen has no free database slot");
  return idle;
}

// A database that gets a fresh slot loses nothing: it goes on from the disk, as after a restart.
void claim_slot() {
  const TransactionId row = database_row_xmin();
  before_shmem_exit(
      [](int, Datum) {
        if (own_slot != nullptr) --own_slot->sessions;
      },
      0);
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  Slot* slot = find_slot();
  if (slot->database != MyDatabaseId || (slot->row != row && slot->sessions == 0)) {
    (new (slot) Slot{})->database = MyDatabaseId;
  }
  slot->row = row;
  ++slot->sessions;
  own_slot = slot;
  LWLockRelease(AddinShmemInitLock);
}

}  // namespace

Segment uuid_segment() {
  const size_t slots = writer_count() * sizeof(WriterSlot) + max_backends() * sizeof(Slot);
  return {4, alignof(UuidHeader) + sizeof(UuidHeader) + slots, init_segment};
}

StoredWatermark* uuid_watermark(IfFull if_full) {
  if (attach(if_full) == nullptr) return nullptr;
  if (own_slot == nullptr) claim_slot();
  own_slot->watermark.load([] {
    WatermarkStore store;
    UnixMs time{};
    store.locked([&] { time = store.read().until; });
    return time;
  });
  return &own_slot->watermark;
}

WriterSlots uuid_writers() { return {*attach(IfFull::fail), writers_after(header)}; }

}  // namespace idgen::pg
