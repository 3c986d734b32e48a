/* What it costs the host to issue one call, from the calls of the samples. */
#pragma once

#include "runtime/measure/sampler.h"

/* After the last sample: finds what CUPTI adds to each launch, if that matters to some side. */
bool gb_learn_tracing_cost(gb_sampler *sampler, gb_error *err);
/* 0 if it is not known. */
double gb_host_seconds(const gb_sampler *sampler, const gb_track *track);
