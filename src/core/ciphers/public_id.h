// Public IDs, such as ord_03kTMd9xQ2pA: a prefix, one digit for the secret key's place, and the ID
// as one block of Speck. People keep them outside the database, so the format can never change.
// docs/reference.md defines it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "core/ciphers/key.h"
#include "core/ciphers/speck.h"
#include "core/formats/base62.h"
#include "core/formats/id128.h"
#include "core/formats/text.h"
#include "core/formats/typeid.h"

namespace idgen {

// A place is one digit.
inline constexpr size_t kMaxKeys = kBase62.size();
inline constexpr size_t kMaxPublicId = kMaxPrefix + 2 + base62_digits(4);

// `Id` is uint64_t or Id128. Every `prefix` below must have passed check_prefix().
template <class Id>
struct PublicId {
  size_t place;
  Id enciphered;
};

namespace public_id {

// Each prefix and each size of ID has a key of its own, so that their texts are unrelated. It is
// the CBC-MAC of the size, the prefix's length and the prefix. CBC-MAC is pseudorandom as long as
// no message starts with another, which the length ensures.
inline Key derive_key(Key secret, size_t id_bytes, std::string_view prefix) {
  const Speck128 speck{secret};
  Id128 mac{0, id_bytes | prefix.size() << 8};
  size_t at = 2;
  for (const char c : prefix) {
    if (at == kIdBytes) {
      mac = speck.encrypt(mac);
      at = 0;
    }
    (at < 8 ? mac.low : mac.high) ^= uint64_t{static_cast<unsigned char>(c)} << 8 * (at % 8);
    ++at;
  }
  mac = speck.encrypt(mac);
  return {mac.low, mac.high};
}

constexpr Wide<2> to_words(uint64_t id) { return {high_word(id), low_word(id)}; }
constexpr Wide<4> to_words(Id128 id) {
  return {high_word(id.high), low_word(id.high), high_word(id.low), low_word(id.low)};
}

constexpr uint64_t from_words(Wide<2> words) { return join_words(words[0], words[1]); }
constexpr Id128 from_words(Wide<4> words) {
  return {join_words(words[0], words[1]), join_words(words[2], words[3])};
}

constexpr std::string_view unquote(std::string_view text) {
  const auto surrounds = [](char c) { return is_space(c) || c == '"' || c == '\''; };
  while (!text.empty() && surrounds(text.front())) text.remove_prefix(1);
  while (!text.empty() && surrounds(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace public_id

template <class Id>
using CipherOf = std::conditional_t<std::is_same_v<Id, Id128>, Speck128, Speck64>;

template <class Id>
CipherOf<Id> public_id_cipher(Key secret, std::string_view prefix) {
  return CipherOf<Id>{public_id::derive_key(secret, sizeof(Id), prefix)};
}

// Writes at most kMaxPublicId characters and no terminator, and returns their number.
template <class Id>
constexpr size_t write_public_id(PublicId<Id> id, std::string_view prefix, char* out) {
  size_t size = 0;
  for (const char c : prefix) out[size++] = c;
  if (size > 0) out[size++] = '_';
  out[size++] = kBase62[id.place];
  write_base62(public_id::to_words(id.enciphered), out + size);
  return size + base62_digits(sizeof(Id) / 4);
}

// White space and quotes may surround the text. The case of every letter counts, in the prefix too:
// text whose case was changed has other digits, and would give another ID.
template <class Id>
constexpr std::optional<PublicId<Id>> parse_public_id(std::string_view text,
                                                      std::string_view prefix) {
  text = public_id::unquote(text);
  if (slice(text, 0, prefix.size()) != prefix) return std::nullopt;
  text.remove_prefix(prefix.size());
  if (!prefix.empty() && !eat_prefix(text, "_")) return std::nullopt;
  const auto words = parse_base62<sizeof(Id) / 4>(slice(text, 1));
  if (!words || !is_alnum(text[0])) return std::nullopt;
  return PublicId<Id>{base62_value(text[0]), public_id::from_words(*words)};
}

}  // namespace idgen
