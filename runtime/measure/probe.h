/* Times of single calls that are no part of a result, for finding out whether a result is true. */
#pragma once

#include "runtime/measure/measure.h"

/* `mode` takes one call for a sample. Finish the sampler whether or not it opened. */
bool gb_probe_open(gb_sampler *probe, const gb_measurement *m, const gb_side *side, gb_mode mode,
                   gb_error *err);
/* Makes exactly one call. */
bool gb_probe_time(gb_sampler *probe, gb_sample_checks checks, double *seconds, gb_error *err);

/* A sample of many calls is poisoned and checked once, so single calls are checked here. It sets
 * `*ratio` to 1, or to how much longer a call takes on a poisoned output than on a right one. */
bool gb_probe_single_calls(const gb_measurement *m, const gb_side *side, gb_mode mode,
                           double *ratio, gb_error *err);
/* Makes the workload `unbatched` if a call's time depends on its tensors being put back. */
bool gb_probe_batching(const gb_measurement *m, const gb_side *side, gb_error *err);

/* For a probe whose times are to be held against a measurement's. */
gb_mode gb_mode_of_probes(const gb_summaries *summaries);
/* Of side number `place` in that mode, or 0. */
double gb_reported_median(const gb_summaries *summaries, size_t place, size_t sides, gb_mode mode);

/* Finds out whether the calls of each side differ in their launches, which a batch or a graph would
 * not show. */
bool gb_probe_periods(const gb_measurement *m, gb_error *err);
