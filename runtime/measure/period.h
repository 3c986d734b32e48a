/* Functions whose calls differ in their launches, as one does that has more to do in every eighth.
 * A median of single calls would be that of the common kind, so a sample becomes the mean of a
 * period of consecutive calls. */
#pragma once

#include "runtime/measure/sampler.h"

/* For each single sample, with a hash of what it launched. */
void gb_note_launches(gb_track *track, uint64_t hash);
/* If the samples so far differ, this finds the period. The sampler then starts again, with no
 * samples. */
bool gb_allow_for_periods(gb_sampler *sampler, gb_error *err);
/* As gb_sampler_take, once it has a period. */
bool gb_take_periods(gb_sampler *sampler, size_t blocks, gb_error *err);
