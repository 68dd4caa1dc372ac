// Before 17 the server has no registry of dynamic segments, so a segment's handle is kept in the
// main shared memory. Those few bytes come from slack that the lock table also grows into, and
// never gives back.
#include "pg/server/segment.h"

#include "pg/server/headers.h"

namespace idgen::pg {
namespace {

// The server knows a segment by its name. The first one's is released, and has no number.
const char* name_of(int version) { return version == 1 ? "idgen" : psprintf("idgen %d", version); }

// These three are set only if the module is preloaded.
AllSegments (*describe_segments)() = nullptr;
void* reserved[std::tuple_size_v<AllSegments>] = {};
shmem_startup_hook_type previous_startup_hook = nullptr;

// Null if the main shared memory is full. It starts zeroed, which is DSM_HANDLE_INVALID.
dsm_handle* find_handle(const char* name) {
  dsm_handle* volatile handle = nullptr;
  MemoryContext context = CurrentMemoryContext;
  const uint32 holdoff = InterruptHoldoffCount;
  bool found = false;
  PG_TRY();
  { handle = static_cast<dsm_handle*>(ShmemInitStruct(name, sizeof(dsm_handle), &found)); }
  PG_CATCH();
  {
    // ShmemInitStruct() releases its lock before it fails, so there is nothing to roll back.
    MemoryContextSwitchTo(context);
    if (geterrcode() != ERRCODE_OUT_OF_MEMORY) PG_RE_THROW();
    FlushErrorState();
    InterruptHoldoffCount = holdoff;
  }
  PG_END_TRY();
  return handle;
}

void* attach_by_handle(dsm_handle& handle, const Segment& wanted) {
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  dsm_segment* segment = nullptr;
  if (handle == DSM_HANDLE_INVALID) {
    segment = dsm_create(wanted.size, 0);
    wanted.init(dsm_segment_address(segment));
    dsm_pin_segment(segment);
    handle = dsm_segment_handle(segment);
  } else {
    segment = dsm_attach(handle);
    if (segment == nullptr) elog(ERROR, "could not attach to idgen's shared memory");
    if (dsm_segment_map_length(segment) < wanted.size) {
      elog(ERROR, "version %d of idgen's shared memory has the wrong size", wanted.version);
    }
  }
  dsm_pin_mapping(segment);
  LWLockRelease(AddinShmemInitLock);
  return dsm_segment_address(segment);
}

void request_segments() {
  for (const Segment& segment : describe_segments()) {
    RequestAddinShmemSpace(CACHELINEALIGN(segment.size));
  }
}

// The postmaster runs this at each start, and again after a crash.
void place_segments() {
  if (previous_startup_hook != nullptr) previous_startup_hook();
  for (const Segment& segment : describe_segments()) {
    bool found = false;
    void* address = ShmemInitStruct(name_of(segment.version), segment.size, &found);
    if (!found) segment.init(address);
    reserved[segment.version - 1] = address;
  }
}

}  // namespace

void* attach_segment(const Segment& segment, IfFull if_full) {
  if (describe_segments != nullptr) return reserved[segment.version - 1];
  const char* name = name_of(segment.version);
  if (kHasSegmentRegistry) return registered_segment(name, segment.size, segment.init);
  if (dsm_handle* handle = find_handle(name)) return attach_by_handle(*handle, segment);
  if (if_full == IfFull::give_null) return nullptr;
  ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of shared memory for idgen"),
          errdetail("The lock table or another module has used up the server's spare memory."),
          errhint("Restart the server. With idgen in shared_preload_libraries, its space is "
                  "reserved."));
}

void reserve_segments(AllSegments (*describe)()) {
  describe_segments = describe;
  request_shared_memory<request_segments>();
  previous_startup_hook = shmem_startup_hook;
  shmem_startup_hook = place_segments;
}

}  // namespace idgen::pg
