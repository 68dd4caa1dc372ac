// Turns an ID into prefixed text that shows none of its bits, and back.
#include "core/ciphers/public_id.h"

#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

// Places count from 0, whatever the array's subscripts are.
struct SecretKeys {
  size_t count;
  std::optional<Key> at[kMaxKeys];
};

// Every key is checked, so that a bad one shows before a text names it.
SecretKeys read_keys(ArrayType* array) {
  if (ARR_NDIM(array) > 1) fail_discreetly({Fault::key_dimensions, {}, ARR_NDIM(array)});
  int count = ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0];
  if (const Error error = check_argument("cardinality(keys)", count, kMaxKeys, 1)) {
    fail_discreetly(error);
  }
  Datum* values = nullptr;
  bool* nulls = nullptr;
  deconstruct_array(array, BYTEAOID, -1, false, TYPALIGN_INT, &values, &nulls, &count);
  SecretKeys keys{static_cast<size_t>(count), {}};
  for (size_t place = 0; place < keys.count; ++place) {
    if (nulls[place]) continue;
    const auto key = read_key(text_value(values[place]));
    if (!key.ok()) fail_discreetly(key.error);
    keys.at[place] = key.value;
  }
  return keys;
}

// To check the arguments `prefix` and `keys` and to make a cipher from them costs twice as much as
// the rest of a call. So a call site keeps them, and the cipher that it used last.
template <class Id>
class Ciphers {
 public:
  static Ciphers& of(FunctionCallInfo fcinfo) {
    auto& site = call_site<Ciphers>(fcinfo);
    const std::string_view prefix = text_arg(fcinfo, 1);
    const std::string_view array = text_arg(fcinfo, 2);
    if (unlikely(prefix != site.prefix() || array != site.array()))
      site.read(fcinfo, prefix, array);
    return site;
  }

  [[nodiscard]] std::string_view prefix() const { return slice(arguments_, 0, prefix_size_); }
  [[nodiscard]] size_t last_place() const { return keys_.count - 1; }

  // Null if there is no such key.
  const CipherOf<Id>* at(size_t place) {
    const std::optional<Key>& key = keys_.at[place];
    if (!key) return nullptr;
    if (unlikely(!cipher_ || place != place_)) cipher_ = public_id_cipher<Id>(*key, prefix());
    place_ = place;
    return &*cipher_;
  }

 private:
  [[nodiscard]] std::string_view array() const { return slice(arguments_, prefix_size_); }

  // An error leaves the site as it was, because PL/pgSQL may catch it and call again.
  void read(FunctionCallInfo fcinfo, std::string_view prefix, std::string_view array) {
    if (const Error error = check_prefix(prefix)) {
      fail_discreetly(error, {Syntax::public_id_prefix, prefix});
    }
    const SecretKeys keys = read_keys(PG_GETARG_ARRAYTYPE_P(2));
    const size_t size = prefix.size() + array.size();
    auto* copy = static_cast<char*>(MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, size));
    std::copy(array.begin(), array.end(), std::copy(prefix.begin(), prefix.end(), copy));
    if (!arguments_.empty()) pfree(const_cast<char*>(arguments_.data()));
    arguments_ = {copy, size};
    prefix_size_ = prefix.size();
    keys_ = keys;
    cipher_.reset();
  }

  // The bytes of the prefix, and then those of the array, which are never none.
  std::string_view arguments_;
  size_t prefix_size_ = 0;
  SecretKeys keys_{};
  std::optional<CipherOf<Id>> cipher_;
  size_t place_ = 0;
};

template <class Id>
Datum public_id_of(FunctionCallInfo fcinfo, Id id) {
  auto& ciphers = Ciphers<Id>::of(fcinfo);
  const size_t place = ciphers.last_place();
  const auto* cipher = ciphers.at(place);
  if (cipher == nullptr) fail_discreetly({Fault::last_key_null});
  char text[kMaxPublicId];
  const size_t size = write_public_id<Id>({place, cipher->encrypt(id)}, ciphers.prefix(), text);
  return text_datum({text, size});
}

template <class Id>
std::optional<Id> id_behind(FunctionCallInfo fcinfo) {
  auto& ciphers = Ciphers<Id>::of(fcinfo);
  const auto id = parse_public_id<Id>(text_arg(fcinfo, 0), ciphers.prefix());
  if (!id) return std::nullopt;
  const auto* cipher = ciphers.at(id->place);
  if (cipher == nullptr) return std::nullopt;
  return cipher->decrypt(id->enciphered);
}

}  // namespace

IDGEN_FUNCTION(idgen_public_id_of_bigint) {
  return public_id_of(fcinfo, static_cast<uint64_t>(PG_GETARG_INT64(0)));
}

IDGEN_FUNCTION(idgen_public_id_of_uuid) { return public_id_of(fcinfo, id_arg(fcinfo, 0)); }

IDGEN_FUNCTION(idgen_public_id_bigint) {
  const auto id = id_behind<uint64_t>(fcinfo);
  if (!id) PG_RETURN_NULL();
  PG_RETURN_INT64(static_cast<int64_t>(*id));
}

IDGEN_FUNCTION(idgen_public_id_uuid) {
  const auto id = id_behind<Id128>(fcinfo);
  if (!id) PG_RETURN_NULL();
  return id_datum(*id);
}

}  // namespace idgen::pg
