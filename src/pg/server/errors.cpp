#include "pg/server/errors.h"

#include "pg/server/datum.h"

namespace idgen::pg {
namespace {

struct Words {
  int sqlstate;
  const char* message;
  const char* detail;
  const char* hint;
};

const char* time_text(int64_t us) { return pstrdup(timestamptz_to_str(to_timestamp(unix_us(us)))); }

// Names the character that starts `part`. One that may not show is named by its bytes too.
const char* character(const Error& error, Input input) {
  const char* start = error.part.data();
  const auto offset = static_cast<int>(start - input.text.data());
  const int position = pg_mbstrlen_with_len(input.text.data(), offset) + 1;
  if (*start >= ' ' && *start <= '~') {
    return psprintf("Character \"%c\" at position %d", *start, position);
  }
  char hex[2 * MAX_MULTIBYTE_CHAR_LEN + 1] = {};
  const int size = std::min({pg_encoding_mblen(GetDatabaseEncoding(), start),
                             static_cast<int>(input.text.size()) - offset, MAX_MULTIBYTE_CHAR_LEN});
  hex_encode(start, size, hex);
  const bool mark = strcmp(hex, "efbbbf") == 0;
  return psprintf("Character 0x%s%s at position %d", hex, mark ? " (a byte order mark)" : "",
                  position);
}

const char* hint_for(const Error& error) {
  switch (error.fault) {
    case Fault::not_base32:
      return "The digits are 0-9 and the letters except I, L, O and U.";
    case Fault::unknown_kind:
      return "A KSUID (27 characters), an ObjectId (24) or an xid (20) can be read too.";
    case Fault::rounded_number:
    case Fault::formatted_number:
      return "Export the ID again, and have the spreadsheet read its column as text.";
    case Fault::needs_layout:
      return "Cast a Snowflake to bigint.";
    case Fault::unknown_preset:
      return "idgen_snowflake_layouts() lists the presets.";
    case Fault::missing_field:
    case Fault::time_not_first:
      return "A whole layout reads 'epoch=2024-01-01, time=41, node=10, sequence=12'.";
    case Fault::bad_epoch:
      return "Write it as 2024-01-01, 2024-01-01T12:00:00Z or 1704067200000.";
    default:
      return nullptr;
  }
}

Words text_words(const Error& error, Input input) {
  const auto words = [&](int sqlstate, const char* opening) {
    return Words{sqlstate, psprintf("%s: %s", opening, quoted(input.text)), explain(error, input),
                 hint_for(error)};
  };
  switch (input.syntax) {
    case Syntax::ulid:
      return words(ERRCODE_INVALID_TEXT_REPRESENTATION, "invalid input syntax for type ulid");
    case Syntax::type_id:
      return words(ERRCODE_INVALID_TEXT_REPRESENTATION, "invalid TypeID");
    case Syntax::type_id_prefix:
      return words(ERRCODE_INVALID_PARAMETER_VALUE, "invalid TypeID prefix");
    case Syntax::public_id_prefix:
      return words(ERRCODE_INVALID_PARAMETER_VALUE, "invalid public ID prefix");
    case Syntax::alphabet:
      return words(ERRCODE_INVALID_PARAMETER_VALUE, "invalid NanoID alphabet");
    case Syntax::layout:
      return words(ERRCODE_INVALID_PARAMETER_VALUE, "invalid Snowflake layout");
    case Syntax::node_map:
      return words(ERRCODE_INVALID_PARAMETER_VALUE, "invalid idgen.node_map");
    default:
      return words(ERRCODE_INVALID_TEXT_REPRESENTATION, "invalid ID");
  }
}

Words words_for(const Error& error, Input input) {
  switch (error.fault) {
    case Fault::time_range:
      return {ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
              psprintf("time %s is out of range for this kind of ID", time_text(error.value)),
              psprintf("It holds times from %s to %s.", time_text(error.min), time_text(error.max)),
              nullptr};
    case Fault::number_argument:
      return {ERRCODE_INVALID_PARAMETER_VALUE,
              psprintf("%.*s %s is outside the valid range (%s .. %s)",
                       static_cast<int>(error.part.size()), error.part.data(), number(error.value),
                       number(error.min), number(error.max)),
              nullptr, nullptr};
    case Fault::clock_lead:
      return {
          ERRCODE_DATETIME_VALUE_OUT_OF_RANGE,
          psprintf("the next ID would lead the clock by %s ms", number(error.value)),
          psprintf("idgen.max_clock_lead allows %s ms.", number(error.max)),
          "Correct the clock or raise idgen.max_clock_lead. If the clock had jumped forward, or "
          "a restored lease is dated in the future, see idgen_reset_clock()."};
    case Fault::wrong_version:
      return {ERRCODE_INVALID_PARAMETER_VALUE,
              psprintf("UUID %s is not of version %s", quoted(input.text), number(error.max)),
              nullptr, nullptr};
    case Fault::not_maskable:
      return {ERRCODE_INVALID_PARAMETER_VALUE,
              psprintf("the UUID is not of version %s", number(error.max)), nullptr,
              "idgen_conceal takes a UUIDv7, and idgen_reveal takes the version 4 that it gives."};
    case Fault::key_size:
      return {ERRCODE_INVALID_PARAMETER_VALUE,
              psprintf("the key must have %s bytes, but it has %s", number(error.max),
                       number(error.value)),
              nullptr, "Write a key as \\x followed by 32 hexadecimal digits."};
    case Fault::key_dimensions:
      return {ERRCODE_INVALID_PARAMETER_VALUE,
              psprintf("keys must have one dimension, but it has %s", number(error.value)), nullptr,
              nullptr};
    case Fault::last_key_null:
      return {
          ERRCODE_INVALID_PARAMETER_VALUE, "the last of keys is NULL", nullptr,
          "New public IDs use the last key. Append a new one, and leave the NULL in its place."};
    default:
      return text_words(error, input);
  }
}

}  // namespace

const char* number(int64_t value) { return psprintf("%lld", static_cast<long long>(value)); }

const char* quoted(std::string_view text) {
  constexpr int kShown = 100;
  const auto size = static_cast<int>(std::min<size_t>(text.size(), kShown + 1));
  const int shown = pg_mbcliplen(text.data(), size, kShown);
  return psprintf("\"%.*s%s\"", shown, text.data(), shown < size ? "..." : "");
}

const char* explain(const Error& error, Input input) {
  switch (error.fault) {
    case Fault::too_long:
      return psprintf("The input has %s bytes, and the limit is %s.", number(error.value),
                      number(error.max));
    case Fault::wrong_length:
      return psprintf("Expected %s characters, but found %s.", number(error.max),
                      number(error.value));
    case Fault::not_base32:
      return psprintf("%s is not a base 32 digit.", character(error, input));
    case Fault::not_hex:
      return psprintf("%s is not a hexadecimal digit.", character(error, input));
    case Fault::missing_hyphen:
      return psprintf("%s should be a hyphen.", character(error, input));
    case Fault::above_128_bits:
      return psprintf("%s is above 7, so the value exceeds 128 bits.", character(error, input));
    case Fault::not_lower_case:
      return psprintf("%s is not in lower case.", character(error, input));
    case Fault::prefix_too_long:
      return psprintf("The prefix has %s bytes, and the limit is %s.", number(error.value),
                      number(error.max));
    case Fault::prefix_character:
      return psprintf("%s is not allowed in a prefix, which takes a-z and underscores.",
                      character(error, input));
    case Fault::prefix_underscore:
      return "A prefix cannot start or end with an underscore.";
    case Fault::not_base62:
      return psprintf("%s is not a digit of a KSUID, which takes 0-9, A-Z and a-z.",
                      character(error, input));
    case Fault::above_160_bits:
      return "It is above the largest KSUID, aWgEPTl1tmebfsQzFP4bxwgy80V.";
    case Fault::not_xid_digit:
      return psprintf("%s is not a digit of an xid, which takes 0-9 and a-v.",
                      character(error, input));
    case Fault::xid_padding:
      return psprintf("%s cannot end an xid, which ends in 0 or g.", character(error, input));
    case Fault::letter_count:
      return psprintf("It must have %s to %s characters.", number(error.min), number(error.max));
    case Fault::repeated_letter:
      return psprintf("%s repeats an earlier one.", character(error, input));
    case Fault::unknown_kind:
      return "It is not a UUID (32 hexadecimal digits), a ULID (26 characters), a TypeID or a "
             "Snowflake (a whole number).";
    case Fault::rounded_number:
      return "It is in scientific notation: a spreadsheet has rounded it, and its last digits are "
             "lost.";
    case Fault::formatted_number:
      return "It has a decimal mark or digit groups: a spreadsheet has formatted it, and may have "
             "rounded it.";
    case Fault::number_range:
      return "A Snowflake lies between 0 and 9223372036854775807.";
    case Fault::needs_layout:
      return "Text must hold a UUID, a ULID or a TypeID, and this is a number.";
    case Fault::unknown_preset:
      return psprintf("There is no preset %s.", quoted(error.part));
    case Fault::unknown_field:
      return psprintf("Expected epoch=, time=, node=, sequence= or tick=, but found %s.",
                      quoted(error.part));
    case Fault::repeated_field:
      return psprintf("Field %s is given twice.", quoted(error.part));
    case Fault::missing_field:
      return psprintf("Field %s is missing.", quoted(error.part));
    case Fault::time_not_first:
      return "The widths are listed from high bits to low, and time comes first.";
    case Fault::bad_width:
      return psprintf("In %s, the width must be %s to %s bits.", quoted(error.part),
                      number(error.min), number(error.max));
    case Fault::too_wide:
      return psprintf("The fields add up to %s bits, and the limit is 64.", number(error.value));
    case Fault::bad_epoch:
      return psprintf("Epoch %s is not plainly a whole millisecond from 1970 to 9999.",
                      quoted(error.part));
    case Fault::bad_tick:
      return psprintf("Tick %s is not whole milliseconds from 1ms to 1s.", quoted(error.part));
    case Fault::bad_entry:
      return psprintf(
          "Entry %s is not host=node or host:port=node, with at most one * in the host.",
          quoted(error.part));
    case Fault::repeated_server:
      return psprintf("Entry %s lists a server for the second time.", quoted(error.part));
    case Fault::repeated_node:
      return psprintf("Entry %s gives a node to a second server.", quoted(error.part));
    case Fault::second_pattern:
      return psprintf("Entry %s is the second pattern that matches it.", quoted(error.part));
    case Fault::past_pattern:
      return psprintf("Entry %s has nodes only for the numbers 0 to %s.", quoted(error.part),
                      number(error.max));
    default:
      elog(ERROR, "idgen fault %d is not about a text", static_cast<int>(error.fault));
  }
}

void report(const Error& error, Input input, [[maybe_unused]] Node* soft_context) {
  const Words words = words_for(error, input);
  errsave(soft_context, errcode(words.sqlstate), errmsg("%s", words.message),
          words.detail != nullptr ? errdetail("%s", words.detail) : 0,
          words.hint != nullptr ? errhint("%s", words.hint) : 0);
}

void fail(const Error& error, Input input) {
  report(error, input, nullptr);
  pg_unreachable();
}

void fail_discreetly(const Error& error, Input input) {
  const Words words = words_for(error, input);
  // Whoever catches the error restores the stack.
  error_context_stack = nullptr;
  ereport(ERROR, errcode(words.sqlstate), errmsg("%s", words.message),
          words.detail != nullptr ? errdetail("%s", words.detail) : 0,
          words.hint != nullptr ? errhint("%s", words.hint) : 0, errhidestmt(true));
}

}  // namespace idgen::pg
