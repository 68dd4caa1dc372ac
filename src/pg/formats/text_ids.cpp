// Makes NanoIDs and KSUIDs.
#include "core/formats/ksuid.h"
#include "core/formats/nanoid.h"
#include "pg/generators/clocks.h"
#include "pg/generators/random.h"
#include "pg/server/call_site.h"
#include "pg/server/datum.h"
#include "pg/server/errors.h"

namespace idgen::pg {
namespace {

static_assert(Alphabet::kMaxLetterBytes >= MAX_MULTIBYTE_CHAR_LEN);

// A new call site starts as a copy of this one, so that a single-row INSERT parses nothing.
Alphabet last_parsed;

[[gnu::noinline]] const Alphabet& parse_alphabet(std::string_view text) {
  const auto width = [](const char* start) {
    return static_cast<size_t>(pg_encoding_mblen(GetDatabaseEncoding(), start));
  };
  return last_parsed = unwrap(Alphabet::parse(text, width), {Syntax::alphabet, text});
}

const Alphabet& alphabet_arg(FunctionCallInfo fcinfo, int n) {
  auto& alphabet = call_site<Alphabet>(fcinfo, last_parsed);
  const std::string_view text = text_arg(fcinfo, n);
  // Before the first is parsed, the copy has no letters.
  if (text.empty() || text != alphabet.text()) alphabet = parse_alphabet(text);
  return alphabet;
}

}  // namespace

IDGEN_FUNCTION(idgen_nanoid) {
  const int32_t size = PG_GETARG_INT32(0);
  if (const Error error = check_nanoid_size(size)) fail(error);
  char text[kMaxNanoIdSize * Alphabet::kMaxLetterBytes];
  return text_datum({text, alphabet_arg(fcinfo, 1).draw(size, random_pool, text)});
}

IDGEN_FUNCTION(idgen_ksuid) {
  char text[kKsuidDigits];
  const UnixMs now = Clocks::now().time.ms();
  write_base62(unwrap(ksuid_at(now, {random_pool.next(), random_pool.next()})), text);
  return text_datum({text, kKsuidDigits});
}

}  // namespace idgen::pg
