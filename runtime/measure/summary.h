/* A measurement as the results file holds it and as scripts see it. */
#pragma once

#include "runtime/measure/sampler.h"

/* Of the samples so far, with every one in "times". `tolerance` is a contrast's. */
json_t *gb_summary_of(const gb_sampler *sampler, const gb_track *track, double tolerance,
                      const char *stop);

/* Reads the GPU's state into the sampler's notes. Throttle reasons add up over the calls. */
void gb_note_telemetry(gb_sampler *sampler);
