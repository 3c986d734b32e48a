/* Whether a function lives off what another one left in a tensor that is not an output. */
#pragma once

#include "runtime/verify/put_back.h"

/* After a first call that was wrong: changes what other functions left in the tensors that this one
 * uses, if there is any, and sets `*changed`. Attempt 0 takes their changes back, and attempt 1
 * brings back those of an earlier measurement. The next proof is then a first one again. */
bool gb_change_leftovers(gb_workload *workload, int attempt, bool *changed, gb_error *err);
/* `wrong` if the function is right only on what another one left. */
bool gb_refuse_leftovers(gb_workload *workload, gb_error *err);
/* Adds the cause to a wrong answer, and returns true, if putting back one tensor cures it. */
bool gb_blame_overwritten_input(gb_workload *workload, gb_error *wrong);
