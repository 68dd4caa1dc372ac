#include "core/formats/nanoid.h"

#include "support.h"

namespace idgen {
namespace {

struct Counter {
  uint64_t count = 0;
  uint64_t next() { return count++; }
};

void check(std::string_view text) {
  // Any byte can start a letter of any width, even one that the text cuts short.
  const auto width = [](const char* start) { return static_cast<size_t>(*start & 3) + 1; };
  const auto alphabet = Alphabet::parse(text, width);
  if (!accepted(alphabet, text)) return;
  require(alphabet.value.text() == text);
  char letter[Alphabet::kMaxLetterBytes];
  Counter random{text.size()};
  require(text.find({letter, alphabet.value.draw(1, random, letter)}) != kNotFound);
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
