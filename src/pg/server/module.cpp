// What the server runs when it loads the library.
#include "pg/polling/uuid_state.h"
#include "pg/server/segment.h"
#include "pg/server/settings.h"
#include "pg/server/shared_state.h"

#include "pg/server/headers.h"

extern "C" {

PG_MODULE_MAGIC;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the server's name
PGDLLEXPORT void _PG_init() {
  using namespace idgen::pg;
  define_settings();
  if (!process_shared_preload_libraries_in_progress) return;
  reserve_segments([] {
    return AllSegments{first_segment(), second_segment(), third_segment(), uuid_segment()};
  });
}
}
