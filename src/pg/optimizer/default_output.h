// What a default makes. It is read and never evaluated, because it may be another role's code.
#pragma once

#include <cstdint>

#include "pg/server/headers.h"

namespace idgen::pg {

// Where a default calls several, the one that is last here counts.
enum class Maker : uint8_t {
  none,        // no default, or one that makes nothing new, such as a constant
  foreign,     // a sequence, an identity, or a generator that is not idgen's
  unpollable,  // one of idgen's generators that idgen_settled does not cover
  opaque,      // a function whose text mentions idgen, and so may call any generator
  pollable
};

enum class Format : uint8_t { other, ulid, snowflake };

struct DefaultOutput {
  Maker maker = Maker::none;
  // For messages: "a sequence", or a function with its arguments' types.
  const char* source = nullptr;
  Format format = Format::other;
  // A Snowflake's. Null if the default computes it.
  const char* layout = nullptr;
};

// `expression` is as the catalog stores it, or null.
DefaultOutput output_of(Node* expression);

}  // namespace idgen::pg
