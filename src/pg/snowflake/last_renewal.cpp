#include "pg/snowflake/last_renewal.h"

#include <fcntl.h>
#include <unistd.h>

#include "pg/server/headers.h"

namespace idgen::pg {
namespace {

// Other extensions keep their files in this folder too.
constexpr const char* kPath = "pg_stat/idgen_renewal";

}  // namespace

void write_last_renewal(UnixMs now) {
  const int file = OpenTransientFile(kPath, O_WRONLY | O_CREAT | PG_BINARY);
  if (file < 0 || write(file, &now, sizeof(now)) != sizeof(now)) {
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write file \"%s\": %m", kPath));
  }
  CloseTransientFile(file);
}

UnixMs read_last_renewal() {
  UnixMs time{};
  const int file = OpenTransientFile(kPath, O_RDONLY | PG_BINARY);
  if (file < 0) return time;
  const bool whole = read(file, &time, sizeof(time)) == sizeof(time);
  CloseTransientFile(file);
  return whole ? time : UnixMs{};
}

}  // namespace idgen::pg
