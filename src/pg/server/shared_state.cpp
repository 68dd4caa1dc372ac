#include <sys/stat.h>

#include <new>

#include "pg/generators/clocks.h"
#include "pg/server/database_row.h"
#include "pg/server/shared_state.h"
#include "pg/snowflake/last_renewal.h"

namespace idgen::pg {
namespace {

// Tells a database from a dropped one that had its OID. A new database differs in both marks,
// unless it was made in the same second. Either can also change alone: the first with ALTER
// DATABASE, and the second if its files are moved.
struct DatabaseIdentity {
  // The transaction that wrote its row in pg_database.
  TransactionId row = InvalidTransactionId;
  // When its file PG_VERSION was written, to the second.
  int64_t file_us = 0;
};

// The second segment holds a header, the WriterSlots, and one slot for each DatabaseSlot.
struct alignas(WriterSlot) SecondHeader {
  WritersHeader writers;
  RateLimit cluster_rate_limit;
};

struct SecondSlot {
  Oid database = InvalidOid;
  DatabaseIdentity identity;
  RenewalState renewal;
  OldPollState polls;
};

// The third holds the ServerSlots, and again one slot for each DatabaseSlot.
struct ThirdSlot {
  Oid database = InvalidOid;
  LayoutWatermarks watermarks;
};

Header* header = nullptr;
SecondHeader* second_header = nullptr;
ServerSlots* third_header = nullptr;
DatabaseSlot* own_slot = nullptr;

// One for each session that can exist, so there is always one that no session uses.
int slot_count() { return max_backends(); }

DatabaseSlot* slots_after(Header* start) { return reinterpret_cast<DatabaseSlot*>(start + 1); }
WriterSlot* writers_after(SecondHeader* start) { return reinterpret_cast<WriterSlot*>(start + 1); }
SecondSlot* slots_after(SecondHeader* start) {
  return reinterpret_cast<SecondSlot*>(writers_after(start) + writer_count());
}
ThirdSlot* slots_after(ServerSlots* start) { return reinterpret_cast<ThirdSlot*>(start + 1); }

void init_segment(void* segment) {
  auto* fresh = new (start_of<Header>(segment)) Header{};
  SpinLockInit(&fresh->cluster.lock.word);
  for (int i = 0; i < slot_count(); ++i) new (slots_after(fresh) + i) DatabaseSlot{};
}

void init_second_segment(void* segment) {
  auto* fresh = new (start_of<SecondHeader>(segment)) SecondHeader{};
  for (int i = 0; i < slot_count(); ++i) new (slots_after(fresh) + i) SecondSlot{};
}

SecondHeader* attach_second(IfFull if_full = IfFull::fail) {
  if (second_header == nullptr) {
    second_header = start_of<SecondHeader>(attach_segment(second_segment(), if_full));
  }
  return second_header;
}

void init_third_segment(void* segment) {
  auto* fresh = new (start_of<ServerSlots>(segment)) ServerSlots{};
  fresh->skip_borrowed(read_last_renewal(), Clocks::now().time.ms());
  for (int i = 0; i < slot_count(); ++i) new (slots_after(fresh) + i) ThirdSlot{};
}

ServerSlots* attach_third(IfFull if_full = IfFull::fail) {
  if (third_header == nullptr) {
    third_header = start_of<ServerSlots>(attach_segment(third_segment(), if_full));
  }
  return third_header;
}

ThirdSlot& third_of(const DatabaseSlot* slot) {
  return slots_after(third_header)[slot - slots_after(header)];
}

SecondSlot& second_of(const DatabaseSlot* slot) {
  return slots_after(second_header)[slot - slots_after(header)];
}

DatabaseIdentity database_identity() {
  const char* path = psprintf("%s/PG_VERSION", DatabasePath);
  struct stat file {};
  if (stat(path, &file) != 0) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path));
  }
  return {database_row_xmin(), file.st_mtime * USECS_PER_SEC};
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
  attach_second();
  attach_third();
  const DatabaseIdentity identity = database_identity();
  before_shmem_exit(
      [](int, Datum) {
        if (own_slot != nullptr) own_slot->sessions -= kPerSession;
      },
      0);
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  DatabaseSlot* slot = find_slot();
  SecondSlot& second = second_of(slot);
  // A session on 0.1.0 claims a slot of the first segment alone.
  const bool known = second.database == MyDatabaseId;
  const bool recreated = known && second.identity.row != identity.row &&
                         second.identity.file_us != identity.file_us && slot->sessions == 0;
  const bool fresh = slot->database != MyDatabaseId || recreated;
  if (fresh) (new (slot) DatabaseSlot{})->database = MyDatabaseId;
  if (fresh || !known) (new (&second) SecondSlot{})->database = MyDatabaseId;
  if (ThirdSlot& third = third_of(slot); fresh || third.database != MyDatabaseId) {
    (new (&third) ThirdSlot{})->database = MyDatabaseId;
  }
  // It may be another database all the same.
  if (!fresh && known && second.identity.row != identity.row) {
    slot->state.uncommitted_by = kCompareWithDisk;
  }
  second.identity = identity;
  slot->sessions += kPerSession;
  own_slot = slot;
  LWLockRelease(AddinShmemInitLock);
}

DatabaseSlot* database_slot() {
  if (own_slot == nullptr) claim_slot();
  return own_slot;
}

}  // namespace

Segment first_segment() {
  return {1, alignof(Header) + sizeof(Header) + slot_count() * sizeof(DatabaseSlot), init_segment};
}

Segment second_segment() {
  const size_t slots = writer_count() * sizeof(WriterSlot) + slot_count() * sizeof(SecondSlot);
  return {2, alignof(SecondHeader) + sizeof(SecondHeader) + slots, init_second_segment};
}

Segment third_segment() {
  const size_t slots = slot_count() * sizeof(ThirdSlot);
  return {3, alignof(ServerSlots) + sizeof(ServerSlots) + slots, init_third_segment};
}

ClusterState* cluster_state(IfFull if_full) {
  if (header == nullptr) {
    header = start_of<Header>(attach_segment(first_segment(), if_full));
  }
  return header != nullptr ? &header->cluster : nullptr;
}

bool has_shared_state() {
  return IsUnderPostmaster && cluster_state(IfFull::give_null) != nullptr &&
         attach_second(IfFull::give_null) != nullptr && attach_third(IfFull::give_null) != nullptr;
}

ServerSlots& server_slots() { return *attach_third(); }

SnowflakeState& snowflake_state() { return database_slot()->state; }
RenewalState& renewal_state() { return second_of(database_slot()).renewal; }
LayoutWatermarks& layout_watermarks() { return third_of(database_slot()).watermarks; }

WriterSlots snowflake_writers() {
  SecondHeader& second = *attach_second();
  return {second.writers, writers_after(&second)};
}

OldPollState& old_poll_state() { return second_of(database_slot()).polls; }
RateLimit& old_cluster_rate_limit() { return attach_second()->cluster_rate_limit; }

}  // namespace idgen::pg
