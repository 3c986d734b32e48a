/* A check written as a function does not say beforehand which tensors are outputs. They are found
 * among those that it reads, in the first proof. */
#pragma once

#include "runtime/verify/workload.h"

/* Before the call: notes what every tensor holds. */
bool gb_judge_prepare(gb_workload *workload, gb_error *err);
/* After it: runs the judge, and adds the outputs to `judged`. */
bool gb_judge_and_learn(gb_workload *workload, gb_error *err);
