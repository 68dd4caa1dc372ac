// Turns the core's errors into the server's.
#pragma once

#include <string_view>

#include "core/result.h"
#include "pg/server/headers.h"

namespace idgen::pg {

enum class Syntax : uint8_t {
  none,
  ulid,
  type_id,
  type_id_prefix,
  public_id_prefix,
  any_id,
  alphabet,
  layout,
  node_map
};

// The text that an error is about, if there is one.
struct Input {
  Syntax syntax = Syntax::none;
  std::string_view text{};
};

// Returns only if `soft_context` takes the error, as pg_input_is_valid()'s does.
[[gnu::cold]] void report(const Error& error, Input input, Node* soft_context);
[[noreturn, gnu::cold]] void fail(const Error& error, Input input = {});
// For a function that takes a key. Neither the message nor the log shows any statement or
// parameter, because the key may stand there.
[[noreturn, gnu::cold]] void fail_discreetly(const Error& error, Input input = {});

// A sentence about a fault in a text.
const char* explain(const Error& error, Input input);

// A number as messages show it.
const char* number(int64_t value);

// The text in double quotes, cut short if it is long.
const char* quoted(std::string_view text);

template <class T>
[[gnu::always_inline]] inline T unwrap(const Result<T>& result, Input input = {}) {
  // The copy keeps the result itself in registers.
  if (unlikely(!result.ok())) fail(Error{result.error}, input);
  return result.value;
}

}  // namespace idgen::pg
