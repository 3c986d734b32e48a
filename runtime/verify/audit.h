/* Checking the calls that are timed. An output with the very bits of one that has passed needs no
 * second look, so a check mostly reads the output alone, and leaves the caches as they are. */
#pragma once

#include "runtime/verify/workload.h"

/* It starts zeroed. */
typedef struct {
  int64_t calls, failures;
  gb_poison poison; /* of the call that is to be checked */
  gb_error first;   /* failure */
  gb_poison first_poison;
  bool explained; /* that failure names its cause, so a count would add nothing */
  bool has_approved;
  uint64_t approved; /* the digest of outputs that passed */
} gb_audit;

/* Before gb_workload_prepare. The first calls that are checked try the other poisons. */
bool gb_audit_poison(gb_audit *audit, gb_workload *workload, bool will_check, gb_error *err);
/* After the call. A wrong answer is counted, and is no failure of this function. */
bool gb_audit_check(gb_audit *audit, gb_workload *workload, gb_error *err);
/* Both, around a call that is not timed. */
bool gb_audit_call(gb_audit *audit, gb_workload *workload, gb_error *err);
/* `wrong` if any check was. `what` names the things counted, such as "timed calls". */
bool gb_audit_conclude(const gb_audit *audit, gb_workload *workload, const char *what,
                       gb_error *err);
