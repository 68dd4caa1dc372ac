// NanoID: characters drawn evenly from an alphabet. It holds no time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/result.h"

namespace idgen {

inline constexpr int64_t kMaxNanoIdSize = 1024;

[[nodiscard]] constexpr Error check_nanoid_size(int64_t size) {
  return check_argument("size", size, kMaxNanoIdSize, /*min=*/1);
}

// It holds a copy of its text.
class Alphabet {
 public:
  static constexpr size_t kMaxLetters = 256;
  // No encoding of PostgreSQL's has a longer character.
  static constexpr size_t kMaxLetterBytes = 4;

  // `width(start)` gives the bytes of the character that starts there: 1 to kMaxLetterBytes.
  template <class Width>
  static Result<Alphabet> parse(std::string_view text, Width width) {
    Alphabet alphabet;
    // By a letter's last byte. It spares most letters the search for a twin.
    bool seen[256] = {};
    for (std::string_view rest = text; !rest.empty();) {
      if (alphabet.letters_ == kMaxLetters) return count_error();
      const std::string_view letter = slice(rest, 0, width(rest.data()));
      bool& may_repeat = seen[static_cast<uint8_t>(letter.back())];
      if (may_repeat && alphabet.has(letter)) return Error{Fault::repeated_letter, letter};
      may_repeat = true;
      alphabet.add(letter);
      rest.remove_prefix(letter.size());
    }
    if (alphabet.letters_ < 2) return count_error();
    // The letters past the last are empty, so that draw() needs no branch to throw one away.
    uint16_t* last = alphabet.starts_ + alphabet.letters_;
    std::fill(last, std::end(alphabet.starts_), *last);
    return alphabet;
  }

  [[nodiscard]] std::string_view text() const { return {bytes_, starts_[letters_]}; }

  // Writes `size` letters and no terminator, and returns their bytes. `out` has room for
  // kMaxLetterBytes for each.
  template <class Random>
  size_t draw(size_t size, Random& random, char* out) const {
    // A number past the alphabet is thrown away. Folding it back would favour the first letters.
    const int bits = 64 - __builtin_clzll(letters_ - 1);
    size_t written = 0;
    while (size > 0) {
      uint64_t word = random.next();
      for (int left = 64; left >= bits && size > 0; left -= bits, word >>= bits) {
        const uint64_t n = word & low_bits(bits);
        // A copy of fixed length is far quicker. The next letter overwrites the excess.
        std::memcpy(out + written, bytes_ + starts_[n], kMaxLetterBytes);
        written += letter(n).size();
        size -= n < letters_ ? 1 : 0;
      }
    }
    return written;
  }

 private:
  static constexpr Error count_error() { return {Fault::letter_count, {}, 0, 2, kMaxLetters}; }

  [[nodiscard]] std::string_view letter(size_t n) const {
    return {bytes_ + starts_[n], size_t{starts_[n + 1]} - starts_[n]};
  }

  [[nodiscard]] bool has(std::string_view wanted) const {
    for (size_t n = 0; n < letters_; ++n) {
      if (letter(n) == wanted) return true;
    }
    return false;
  }

  void add(std::string_view letter) {
    uint16_t end = starts_[letters_];
    for (const char c : letter) bytes_[end++] = c;
    starts_[++letters_] = end;
  }

  size_t letters_ = 0;
  uint16_t starts_[kMaxLetters + 1] = {};
  char bytes_[kMaxLetters * kMaxLetterBytes] = {};
};

}  // namespace idgen
