// Hands out random bytes from a buffer, each byte once. A call to the system's generator costs far
// more than the bytes it returns, so this is where most of the speed comes from.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace idgen {

// Source::fill(bytes, size) fills the buffer or does not return.
template <class Source>
class RandomPool {
 public:
  static constexpr size_t kCapacity = 8192;
  // Refills start small, so that a session that makes one ID pays for little more than one.
  static constexpr size_t kFirstFill = 32;

  uint64_t next() {
    if (left_ == 0) refill();
    return words_[--left_];
  }

 private:
  [[gnu::noinline]] void refill() {
    const size_t size = std::clamp(last_fill_ * 4, kFirstFill, kCapacity);
    Source::fill(words_, size);
    last_fill_ = size;
    left_ = size / sizeof(uint64_t);
  }

  size_t left_ = 0;
  size_t last_fill_ = 0;
  uint64_t words_[kCapacity / sizeof(uint64_t)] = {};
};

}  // namespace idgen
