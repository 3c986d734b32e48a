/* What it costs the host to issue one call. */
#pragma once

#include "runtime/measure/sampler.h"

/* Before tracing begins. CUPTI slows every call to CUDA, and a framework makes many for a launch.
 * So a function that is seen to keep the host busy gets a few calls without it. */
bool gb_time_untraced_calls(gb_sampler *sampler, gb_track *track, gb_error *err);
/* 0 if it is not known. */
double gb_host_seconds(const gb_sampler *sampler, const gb_track *track);
