/* A whole proof: the call and its check, the test of that check, and the cause of a wrong answer.
 */
#pragma once

#include "runtime/verify/workload.h"

/* The first time, it also tests the check, and that the function needs no other's leftovers. */
bool gb_prove(gb_workload *workload, gb_error *err);
/* The same before a measurement, which also wants to know the scratch. */
bool gb_prove_for_timing(gb_workload *workload, gb_error *err);

/* Waits a little, and returns true, with `wrong` replaced, if the outputs have then become right.
 */
bool gb_blame_late_work(gb_workload *workload, gb_error *wrong);
/* The error for work that went on after the function had returned. `sign` is what showed it. */
bool gb_work_escaped(const char *sign, gb_error *err);
