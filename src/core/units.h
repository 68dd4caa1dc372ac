// The kinds of time that IDs deal in. Each is its own type, so that mixing two does not compile.
#pragma once

#include <chrono>
#include <cstdint>

namespace idgen {

using Millis = std::chrono::milliseconds;
using Micros = std::chrono::microseconds;

using UnixMs = std::chrono::time_point<std::chrono::system_clock, Millis>;
// min() and max() stand for the infinities.
using UnixUs = std::chrono::time_point<std::chrono::system_clock, Micros>;
using SteadyMs = std::chrono::time_point<std::chrono::steady_clock, Millis>;

// The last time that 48 bits hold, in the year 10889. No format here reaches further.
inline constexpr UnixMs kLastMs{Millis{(int64_t{1} << 48) - 1}};

template <class TimePoint>
constexpr int64_t count(TimePoint time) {
  return time.time_since_epoch().count();
}

constexpr UnixMs unix_ms(int64_t ms) { return UnixMs{Millis{ms}}; }
constexpr UnixUs unix_us(int64_t us) { return UnixUs{Micros{us}}; }

// A reading of the wall clock. It has two parts because 64 bits of nanoseconds end in 2262.
struct WallTime {
  int64_t seconds;
  uint32_t nanos;

  // Whole units since 1970, rounded down, for a unit of 1 / PerSecond seconds.
  template <int64_t PerSecond>
  [[nodiscard]] constexpr int64_t in_units() const {
    constexpr uint64_t kNanosPerSecond = 1'000'000'000;
    if constexpr (kNanosPerSecond % PerSecond == 0) {
      return seconds * PerSecond + nanos / static_cast<uint32_t>(kNanosPerSecond / PerSecond);
    } else {
      return seconds * PerSecond +
             static_cast<int64_t>(nanos * uint64_t{PerSecond} / kNanosPerSecond);
    }
  }

  [[nodiscard]] constexpr UnixMs ms() const { return unix_ms(in_units<1000>()); }

  // The same as ms() == time. After that comparison, a compiler uses ms() in place of `time`, which
  // makes all later steps wait for the clock.
  [[nodiscard]] constexpr bool is_in(UnixMs time) const {
    // Unsigned, so that a difference below zero fails too.
    const auto whole = static_cast<uint64_t>(count(time) - seconds * 1000);
    return whole < 1000 && nanos - whole * 1'000'000 < 1'000'000;
  }
};

// Division that rounds down for negative values too. The divisor is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

}  // namespace idgen
