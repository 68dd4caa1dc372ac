// Keeps a poll's answers for as long as its statement runs.
//
// A statement asks at many call sites, such as one for each partition. If a later one got a later
// time, the poller would pass over rows that an earlier one left out. So the answers hang on the
// statement's snapshot, which lives just as long, whether cursors interleave or statements nest.
#pragma once

#include <cstdint>

#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

struct Question {
  enum class About : uint8_t { layout, every_layout, uuids, tables };

  About about;
  // Which layout, or which tables.
  uint64_t key = 0;
};

// Null if the statement has not asked this yet.
const UnixMs* find_answer(Snapshot snapshot, Question question);
void keep_answer(Snapshot snapshot, Question question, UnixMs time);

template <class Ask>
UnixMs once_per_statement(Snapshot snapshot, Question question, Ask ask) {
  if (const UnixMs* known = find_answer(snapshot, question)) return *known;
  const UnixMs time = ask();
  keep_answer(snapshot, question, time);
  return time;
}

}  // namespace idgen::pg
