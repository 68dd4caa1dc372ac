#include <sys/stat.h>

#include <new>

#include "pg/shared.h"

namespace idgen::pg {
namespace {

// Tells a database from a dropped one that had its OID. A new database differs in both marks.
// Either can also change alone: the first with ALTER DATABASE, and the second if its files are
// moved.
struct Birth {
  // The transaction that wrote its row in pg_database.
  TransactionId row = InvalidTransactionId;
  // When its file PG_VERSION was written.
  int64_t file_us = 0;
};

// The second segment has one of these for each of the first segment's slots.
struct SecondSlot {
  Oid database = InvalidOid;
  Birth birth;
  Renewal renewal;
};

Header* header = nullptr;
SecondSlot* second_slots = nullptr;
DatabaseSlot* own_slot = nullptr;

// One for each session that can exist, so there is always one that no session uses.
int slot_count() { return MaxBackends; }

DatabaseSlot* slots_after(Header* start) { return reinterpret_cast<DatabaseSlot*>(start + 1); }

// A segment in the main shared memory, under min_dynamic_shared_memory, may be less well aligned.
Header* header_in(void* segment) {
  return reinterpret_cast<Header*>(TYPEALIGN(alignof(Header), segment));
}

void init_segment(void* segment) {
  auto* fresh = new (header_in(segment)) Header{};
  SpinLockInit(&fresh->cluster.lock.word);
  for (int i = 0; i < slot_count(); ++i) new (slots_after(fresh) + i) DatabaseSlot{};
}

void init_second_segment(void* segment) {
  for (int i = 0; i < slot_count(); ++i) new (static_cast<SecondSlot*>(segment) + i) SecondSlot{};
}

SecondSlot& second_of(const DatabaseSlot* slot) { return second_slots[slot - slots_after(header)]; }

Birth database_birth() {
  const char* path = psprintf("%s/PG_VERSION", DatabasePath);
  struct stat file {};
  if (stat(path, &file) != 0) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path));
  }
  HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
  if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
  const Birth birth{HeapTupleHeaderGetRawXmin(row->t_data),
                    file.st_mtim.tv_sec * INT64_C(1'000'000) + file.st_mtim.tv_nsec / 1000};
  ReleaseSysCache(row);
  return birth;
}

// Gives this database's slot, else an empty one, else the idle one with the oldest lease. A
// database that loses its slot loses nothing: it carries on from its lease, as after a restart.
DatabaseSlot* find_slot() {
  DatabaseSlot* idle = nullptr;
  for (int i = 0; i < slot_count(); ++i) {
    DatabaseSlot* slot = slots_after(header) + i;
    if (slot->database == MyDatabaseId || slot->database == InvalidOid) return slot;
    if (slot->sessions == 0 && (idle == nullptr || slot->state.lease < idle->state.lease)) {
      idle = slot;
    }
  }
  if (idle == nullptr) elog(ERROR, "idgen has no free database slot");
  return idle;
}

void claim_slot() {
  cluster_state();
  if (second_slots == nullptr) {
    const Segment second{2, slot_count() * sizeof(SecondSlot), init_second_segment};
    second_slots = static_cast<SecondSlot*>(attach_segment(second, IfFull::fail));
  }
  const Birth birth = database_birth();
  before_shmem_exit(
      [](int, Datum) {
        if (own_slot != nullptr) --own_slot->sessions;
      },
      0);
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  DatabaseSlot* slot = find_slot();
  SecondSlot& second = second_of(slot);
  // A session on 0.1.0 claims a slot of the first segment alone.
  const bool known = second.database == MyDatabaseId;
  const bool reborn = known && second.birth.row != birth.row &&
                      second.birth.file_us != birth.file_us && slot->sessions == 0;
  const bool fresh = slot->database != MyDatabaseId || reborn;
  if (fresh) (new (slot) DatabaseSlot{})->database = MyDatabaseId;
  if (fresh || !known) (new (&second) SecondSlot{})->database = MyDatabaseId;
  second.birth = birth;
  ++slot->sessions;
  own_slot = slot;
  LWLockRelease(AddinShmemInitLock);
}

}  // namespace

ClusterState* cluster_state(IfFull if_full) {
  if (header == nullptr) {
    const size_t size = alignof(Header) + sizeof(Header) + slot_count() * sizeof(DatabaseSlot);
    void* segment = attach_segment({1, size, init_segment}, if_full);
    if (segment == nullptr) return nullptr;
    header = header_in(segment);
  }
  return &header->cluster;
}

SnowflakeState& snowflake_state() {
  if (own_slot == nullptr) claim_slot();
  return own_slot->state;
}

Renewal& renewal_state() {
  if (own_slot == nullptr) claim_slot();
  return second_of(own_slot).renewal;
}

}  // namespace idgen::pg
