// What a function remembers between the calls from one place in one statement.
#pragma once

#include <new>
#include <string_view>
#include <type_traits>

#include "core/formats/layout.h"
#include "core/formats/layout_parser.h"
#include "pg/server/headers.h"

namespace idgen::pg {

// At the first call, the site is made from `initial`.
template <class Site, class... Initial>
Site& call_site(FunctionCallInfo fcinfo, const Initial&... initial) {
  static_assert(std::is_trivially_destructible_v<Site>, "the server frees it with no destructor");
  FmgrInfo* function = fcinfo->flinfo;
  if (unlikely(function->fn_extra == nullptr)) {
    function->fn_extra = new (MemoryContextAlloc(function->fn_mcxt, sizeof(Site))) Site(initial...);
  }
  return *static_cast<Site*>(function->fn_extra);
}

// A parsed layout argument.
class LayoutCache {
 public:
  // Brings layout() up to date with argument `n`, and says whether it changed.
  bool update(FunctionCallInfo fcinfo, int n) { return !constant_ && compare(fcinfo, n); }

  [[nodiscard]] bool is_constant() const { return constant_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  [[nodiscard]] LayoutCache for_another_site() const {
    LayoutCache copy = *this;
    copy.constant_ = false;
    return copy;
  }

 private:
  bool compare(FunctionCallInfo fcinfo, int n);

  bool constant_ = false;
  Layout layout_;
  size_t size_ = kNotFound;
  char text_[kMaxLayoutText] = {};
};

inline const Layout& layout_arg(FunctionCallInfo fcinfo, int n) {
  auto& cache = call_site<LayoutCache>(fcinfo);
  cache.update(fcinfo, n);
  return cache.layout();
}

}  // namespace idgen::pg
