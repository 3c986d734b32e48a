/* What outputs hold before a call. NaN shows an element that is not written, but an operation can
 * swallow it, as fmaxf does. So a proof also starts from other values, each of them once. */
#pragma once

#include "runtime/verify/workload.h"

/* Fills the outputs with the workload's `poison`. `salt` varies an impossible integer, and if it is
 * 0 that integer is chosen by the reference. */
bool gb_poison_outputs(const gb_workload *workload, uint64_t salt, gb_error *err);
bool gb_poison_output(const gb_workload *workload, size_t index, uint64_t salt, gb_error *err);
/* One that the function has not passed yet, or else GB_IMPOSSIBLE. */
gb_poison gb_untried_poison(const gb_workload *workload);
/* Adds the cause to a wrong answer, and returns true, if it comes from starting with `poison`. */
bool gb_blame_poison(gb_workload *workload, gb_poison poison, gb_error *wrong);
