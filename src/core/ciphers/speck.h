// The block ciphers Speck64/128 and Speck128/128 (Beaulieu and others, 2013).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/ciphers/key.h"
#include "core/formats/id128.h"

namespace idgen {

// A block is a number, whose high half is the paper's word x. The lowest word of the key is the
// first round's.
template <class Block, class Word, size_t Rounds>
class Speck {
 public:
  // The key schedule is the cipher's own round, with the round's number for a key.
  constexpr explicit Speck(Key key) {
    auto words = key_words(key);
#pragma GCC unroll 32
    for (size_t i = 0; i < Rounds; ++i) {
      round_keys_[i] = words[0];
      round(words[1 + i % (words.size() - 1)], words[0], static_cast<Word>(i));
    }
  }

  [[nodiscard]] constexpr Block encrypt(Block block) const {
    auto [x, y] = halves(block);
    for (const Word key : round_keys_) round(x, y, key);
    return join(x, y);
  }

  [[nodiscard]] constexpr Block decrypt(Block block) const {
    auto [x, y] = halves(block);
    for (size_t i = Rounds; i > 0; --i) {
      y = rotate_left<Word>(y ^ x, kBits - 3);
      x = rotate_left<Word>((x ^ round_keys_[i - 1]) - y, 8);
    }
    return join(x, y);
  }

 private:
  static constexpr int kBits = 8 * sizeof(Word);

  static constexpr void round(Word& x, Word& y, Word key) {
    x = (rotate_left(x, kBits - 8) + y) ^ key;
    y = rotate_left(y, 3) ^ x;
  }

  static constexpr std::array<Word, kKeyBytes / sizeof(Word)> key_words(Key key) {
    if constexpr (kBits == 64) {
      return {key.k0, key.k1};
    } else {
      return {low_word(key.k0), high_word(key.k0), low_word(key.k1), high_word(key.k1)};
    }
  }

  static constexpr std::array<uint32_t, 2> halves(uint64_t block) {
    return {high_word(block), low_word(block)};
  }
  static constexpr std::array<uint64_t, 2> halves(Id128 block) { return {block.high, block.low}; }

  static constexpr uint64_t join(uint32_t x, uint32_t y) { return join_words(x, y); }
  static constexpr Id128 join(uint64_t x, uint64_t y) { return {x, y}; }

  Word round_keys_[Rounds] = {};
};

using Speck64 = Speck<uint64_t, uint32_t, 27>;
using Speck128 = Speck<Id128, uint64_t, 32>;

}  // namespace idgen
