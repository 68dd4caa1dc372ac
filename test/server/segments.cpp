// A test module that keeps a counter in a later segment, as a later release would keep its state.
#include "pg/server/segment.cpp"  // NOLINT(bugprone-suspicious-include): the code under test

extern "C" {
PG_MODULE_MAGIC;
}

IDGEN_FUNCTION(count_in_segment) {
  const idgen::pg::Segment segment{PG_GETARG_INT32(0), static_cast<size_t>(PG_GETARG_INT32(1)),
                                   [](void* counter) { *static_cast<int32*>(counter) = 100; }};
  PG_RETURN_INT32(++*static_cast<int32*>(attach_segment(segment, idgen::pg::IfFull::fail)));
}
