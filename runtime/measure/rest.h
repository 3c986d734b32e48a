/* Keeping what one load leaves behind out of the next one's samples. The clock is read on the GPU
 * itself: NVML's reading and its reasons lag by tenths of a second. */
#pragma once

#include "runtime/measure/sampler.h"

typedef struct {
  uint64_t bit;
  const char *name;
} gb_throttle_reason;

/* NVML's, less idleness and the settings that an operator chose. It ends with a NULL name. */
extern const gb_throttle_reason gb_throttle_reasons[];

/* Waits until the driver has zeroed freed memory. Then waits, for at most two seconds, until the
 * clock has risen from idle, or is back at its rate at rest. */
bool gb_rest(gb_sampler *sampler, gb_error *err);
/* Takes a round of samples at that rate, as far as the mode and the function allow. */
bool gb_take_rested(gb_sampler *sampler, size_t blocks, gb_error *err);
/* Reads the GPU's state into the sampler's conditions. Throttle reasons add up until the `last`. */
void gb_note_telemetry(gb_sampler *sampler, bool last);
