// What every fuzz target checks, beyond what the sanitizers do.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "core/result.h"

namespace idgen {

inline void require(bool holds) {
  if (!holds) std::abort();
}

// An error message quotes `part`, so it must lie within the input.
template <class T>
bool accepted(const Result<T>& result, std::string_view text) {
  const std::string_view part = result.error.part;
  if (!part.empty() && result.error.fault != Fault::missing_field) {
    require(part.data() >= text.data() && part.data() + part.size() <= text.data() + text.size());
  }
  return result.ok();
}

}  // namespace idgen

#define FUZZ_TARGET(check)                                                  \
  extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) { \
    check({reinterpret_cast<const char*>(data), size});                     \
    return 0;                                                               \
  }
