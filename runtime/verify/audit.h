/* Checking the calls that are timed. An output with the very bits of one that has passed needs no
 * second look, so a check mostly reads the output alone, and leaves the caches as they are. */
#pragma once

#include "runtime/verify/workload.h"

/* It starts zeroed. */
typedef struct {
  int64_t calls, failures;
  gb_error first; /* failure */
  bool explained; /* that failure names its cause, so a count would add nothing */
  bool has_approved;
  uint64_t approved; /* the digest of outputs that passed */
} gb_audit;

/* Before gb_workload_prepare: spoils the outputs, and puts back the scratch. */
bool gb_audit_poison(const gb_audit *audit, const gb_workload *workload, gb_error *err);
/* After the call. A wrong answer is counted, and is no failure of this function. */
bool gb_audit_check(gb_audit *audit, gb_workload *workload, gb_error *err);
/* `wrong` if any check was. `what` names the things counted, such as "timed calls". */
bool gb_audit_conclude(const gb_audit *audit, gb_workload *workload, const char *what,
                       gb_error *err);
