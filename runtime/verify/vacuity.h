/* Testing the check itself. One that a spoiled output would pass proves nothing, and leaves the
 * workload in doubt. None of these fails for that. */
#pragma once

#include "runtime/verify/workload.h"

/* Just before the first call: a reference that in-place data already meets. */
bool gb_doubt_idle_pass(gb_workload *workload, gb_error *err);
/* After it: references that are empty, or that zeros would meet. */
bool gb_doubt_references(gb_workload *workload, gb_error *err);
/* After a judge has passed these outputs: spoils each in several ways, and puts it back. */
bool gb_doubt_judge(gb_workload *workload, const gb_tensors *outputs, bool reads_others,
                    gb_error *err);
