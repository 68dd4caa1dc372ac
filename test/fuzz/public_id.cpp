#include "core/ciphers/public_id.h"

#include "support.h"

namespace idgen {
namespace {

template <class Id>
void check_as(std::string_view text, std::string_view prefix) {
  const auto id = parse_public_id<Id>(text, prefix);
  if (!id) return;
  require(id->place < kMaxKeys);
  // Apart from what surrounds it, an ID has one spelling under each key.
  const auto cipher = public_id_cipher<Id>({1, 2}, prefix);
  char written[kMaxPublicId];
  const PublicId<Id> again{id->place, cipher.encrypt(cipher.decrypt(id->enciphered))};
  require(std::string_view{written, write_public_id(again, prefix, written)} ==
          public_id::unquote(text));
}

void check(std::string_view text) {
  // The text's own prefix lets the fuzzer reach every length.
  const std::string_view own = slice(text, 0, text.rfind('_'));
  for (const std::string_view prefix : {std::string_view{}, std::string_view{"ord"}, own}) {
    if (check_prefix(prefix)) continue;
    check_as<uint64_t>(text, prefix);
    check_as<Id128>(text, prefix);
  }
}

}  // namespace
}  // namespace idgen

FUZZ_TARGET(idgen::check)
