/* A measurement as the results file holds it and as scripts see it. */
#pragma once

#include "runtime/measure/sampler.h"

/* Of the samples so far, with every one in "times". `tolerance` is a contrast's. */
json_t *gb_summary_of(const gb_sampler *sampler, const gb_track *track, double tolerance,
                      const char *stop);

/* What the proofs came to, once they are all done. `audited` says that the samples were checked. */
void gb_summary_add_proof(json_t *summary, const gb_workload *workload, bool audited);
void gb_summary_add_check(json_t *summary, gb_check check);
