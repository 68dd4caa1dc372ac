// Converts between SQL values and the core's.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/timeline.h"
#include "core/units.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// `uuid` and `ulid` are stored alike.
inline Id128 id_arg(FunctionCallInfo fcinfo, int n) { return load_id(PG_GETARG_UUID_P(n)->data); }

inline Datum id_datum(Id128 id) {
  auto* stored = static_cast<pg_uuid_t*>(palloc(sizeof(pg_uuid_t)));
  store_id(id, stored->data);
  return UUIDPGetDatum(stored);
}

// Also gives the bytes of a bytea, or of any other varlena.
inline std::string_view text_value(Datum datum) {
  const text* value = DatumGetTextPP(datum);
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

inline std::string_view text_arg(FunctionCallInfo fcinfo, int n) {
  return text_value(PG_GETARG_DATUM(n));
}

inline Datum text_datum(std::string_view value) {
  return PointerGetDatum(cstring_to_text_with_len(value.data(), static_cast<int>(value.size())));
}

inline constexpr int64_t kPostgresEpochUs =
    (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

// The last 30 years of timestamptz, which end in 294276, do not fit and count as infinity.
constexpr UnixUs from_timestamp(TimestampTz time) {
  if (TIMESTAMP_IS_NOBEGIN(time)) return UnixUs::min();
  return time > INT64_MAX - kPostgresEpochUs ? UnixUs::max() : unix_us(time + kPostgresEpochUs);
}

constexpr TimestampTz to_timestamp(UnixUs time) {
  if (time == UnixUs::min()) return DT_NOBEGIN;
  return time == UnixUs::max() ? DT_NOEND : count(time) - kPostgresEpochUs;
}

inline UnixUs time_arg(FunctionCallInfo fcinfo, int n) {
  return from_timestamp(PG_GETARG_TIMESTAMPTZ(n));
}

// The nearest microsecond inside the bound. `inward` is +1 for a lower bound and -1 for an upper.
inline UnixUs inner_time(const RangeBound& bound, Micros inward) {
  if (bound.infinite) return bound.lower ? UnixUs::min() : UnixUs::max();
  const UnixUs time = from_timestamp(DatumGetTimestampTz(bound.val));
  const bool finite = time != UnixUs::min() && time != UnixUs::max();
  return finite && !bound.inclusive ? time + inward : time;
}

inline Period period_arg(FunctionCallInfo fcinfo, int n) {
  // Not range_get_typcache(), which would take the call site's memory from the layout.
  RangeType* range = PG_GETARG_RANGE_P(n);
  TypeCacheEntry* type = lookup_type_cache(RangeTypeGetOid(range), TYPECACHE_RANGE_INFO);
  RangeBound lower;
  RangeBound upper;
  bool empty = false;
  range_deserialize(type, range, &lower, &upper, &empty);
  if (empty) return {UnixUs::max(), UnixUs::min()};
  return {inner_time(lower, Micros{1}), inner_time(upper, Micros{-1})};
}

// An ID's time, which is never infinite.
inline Datum time_datum(UnixUs time) { return TimestampTzGetDatum(count(time) - kPostgresEpochUs); }

inline Datum interval_datum(Micros span) {
  auto* interval = static_cast<Interval*>(palloc0(sizeof(Interval)));
  interval->time = span.count();
  return IntervalPGetDatum(interval);
}

// The result of a function with OUT parameters. A column that is not set is NULL.
template <int Columns>
class Row {
 public:
  Row() { std::fill_n(nulls_, Columns, true); }

  void set(int column, Datum value) {
    values_[column] = value;
    nulls_[column] = false;
  }

  Datum datum(FunctionCallInfo fcinfo) {
    TupleDesc description = nullptr;
    if (get_call_result_type(fcinfo, nullptr, &description) != TYPEFUNC_COMPOSITE ||
        description->natts != Columns) {
      elog(ERROR, "the idgen library does not match the extension's SQL objects");
    }
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(description), values_, nulls_));
  }

 private:
  Datum values_[Columns] = {};
  bool nulls_[Columns];
};

}  // namespace idgen::pg
