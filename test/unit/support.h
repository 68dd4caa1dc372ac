// What the unit tests share: a seeded random source, clocks that obey the test, and a lock.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <utility>

#include "core/formats/base32.h"
#include "core/formats/hex.h"
#include "core/formats/layout_parser.h"
#include "core/generators/clock.h"

namespace idgen {

inline constexpr int kTrials = 20'000;
inline constexpr UnixMs kToday = unix_ms(1'798'156'800'000);  // 2026-12-25
inline constexpr Millis kHour{3'600'000};

// Set IDGEN_SEED to try other cases.
class Seeded {
 public:
  explicit Seeded(uint64_t stream = 0) : engine_(seed() + stream) {}

  uint64_t next() { return engine_(); }
  Id128 id() { return {next(), next()}; }
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>{low, high}(engine_);
  }
  bool one_in(int64_t n) { return between(1, n) == 1; }

 private:
  static uint64_t seed() {
    const char* given = std::getenv("IDGEN_SEED");
    return given != nullptr ? std::stoull(given) : 9562;
  }

  std::mt19937_64 engine_;
};

struct FixedBits {
  uint64_t bits;
  [[nodiscard]] uint64_t next() const { return bits; }
};

inline Now at(UnixUs time, Millis max_lead = Millis::max()) {
  const int64_t seconds = floor_div(count(time), 1'000'000);
  return {{seconds, static_cast<uint32_t>((count(time) - seconds * 1'000'000) * 1000)}, max_lead};
}

struct FakeClocks {
  UnixMs wall = kToday;
  SteadyMs monotonic{kHour};

  [[nodiscard]] Now now() const { return at(wall); }
  [[nodiscard]] SteadyMs steady() const { return monotonic; }
  void pass(Millis span) {
    wall += span;
    monotonic += span;
  }
};

struct FakeLock {
  // Runs just before the lock is taken, as other sessions would.
  std::function<void()> meanwhile = [] {};
  bool held = false;

  void acquire() {
    meanwhile();
    EXPECT_FALSE(std::exchange(held, true));
  }
  void release() { EXPECT_TRUE(std::exchange(held, false)); }
};

template <class T>
T good(const Result<T>& result) {
  EXPECT_TRUE(result.ok()) << "fault " << static_cast<int>(result.error.fault);
  return result.value;
}

inline Id128 uuid(std::string_view text) { return good(parse_hex(text)); }
inline Layout layout(std::string_view text) { return good(parse_layout(text)); }

inline std::string base32(Id128 id, std::string_view alphabet = kUpperAlphabet) {
  std::string text(kBase32Digits, ' ');
  write_base32(id, alphabet, text.data());
  return text;
}

// Where in `text` the error points, counted from 1.
inline int64_t position(const Error& error, std::string_view text) {
  return error.part.data() - text.data() + 1;
}

inline Layout random_layout(Seeded& random) {
  const auto node = static_cast<int>(random.between(0, 12));
  const auto sequence = static_cast<int>(random.between(1, 18));
  const auto time = static_cast<int>(random.between(1, 64 - node - sequence));
  return Layout{{unix_ms(random.between(0, count(kToday))), time, node, sequence,
                 Millis{random.one_in(2) ? 1 : random.between(2, 1000)},
                 random.one_in(2) ? FieldOrder::node_first : FieldOrder::sequence_first}};
}

}  // namespace idgen
