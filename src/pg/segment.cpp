// Before 17 the server has no registry of dynamic segments, so the segment's handle is kept in the
// main shared memory. Without preloading, those few bytes come from slack that the lock table also
// grows into, and never gives back.
#include "pg/segment.h"

#include "pg/server.h"

namespace idgen::pg {
namespace {

constexpr const char* kName = "idgen";

shmem_startup_hook_type previous_startup_hook = nullptr;

// Null if the main shared memory is full. It starts zeroed, which is DSM_HANDLE_INVALID.
dsm_handle* find_handle() {
  dsm_handle* volatile handle = nullptr;
  MemoryContext context = CurrentMemoryContext;
  const uint32 holdoff = InterruptHoldoffCount;
  bool found = false;
  PG_TRY();
  { handle = static_cast<dsm_handle*>(ShmemInitStruct(kName, sizeof(dsm_handle), &found)); }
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

void* attach_by_handle(dsm_handle& handle, size_t size, void (*init)(void*)) {
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  dsm_segment* segment = nullptr;
  if (handle == DSM_HANDLE_INVALID) {
    segment = dsm_create(size, 0);
    init(dsm_segment_address(segment));
    dsm_pin_segment(segment);
    handle = dsm_segment_handle(segment);
  } else {
    segment = dsm_attach(handle);
    if (segment == nullptr) elog(ERROR, "could not attach to idgen's shared memory");
  }
  dsm_pin_mapping(segment);
  LWLockRelease(AddinShmemInitLock);
  return dsm_segment_address(segment);
}

void request_handle() { RequestAddinShmemSpace(CACHELINEALIGN(sizeof(dsm_handle))); }

}  // namespace

void* attach_segment(size_t size, void (*init)(void*), IfFull if_full) {
  if (kHasSegmentRegistry) return registered_segment(kName, size, init);
  if (dsm_handle* handle = find_handle()) return attach_by_handle(*handle, size, init);
  if (if_full == IfFull::give_null) return nullptr;
  ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of shared memory for idgen"),
          errdetail("The lock table or another module has used up the server's spare memory."),
          errhint("Restart the server. With idgen in shared_preload_libraries, its space is "
                  "reserved."));
}

void reserve_segment() {
  if (kHasSegmentRegistry) return;
  request_shared_memory<request_handle>();
  previous_startup_hook = shmem_startup_hook;
  shmem_startup_hook = [] {
    if (previous_startup_hook != nullptr) previous_startup_hook();
    find_handle();
  };
}

}  // namespace idgen::pg
