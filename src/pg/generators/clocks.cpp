#include "pg/generators/clocks.h"

namespace idgen::pg {

void warn_if_behind(Millis step_back) {
  if (step_back == Millis{0}) return;
  ereport(
      WARNING, errmsg("the system clock has stepped back"),
      errdetail("It is at least %lld ms behind earlier IDs. New IDs keep counting up from those "
                "until it catches up.",
                static_cast<long long>(step_back.count())),
      errhint("If the clock had jumped forward and is right again, see idgen_reset_clock()."));
}

void wait_for(Millis span, uint32_t wait_event) {
  (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, span.count(),
                  wait_event);
  ResetLatch(MyLatch);
  CHECK_FOR_INTERRUPTS();
}

}  // namespace idgen::pg
