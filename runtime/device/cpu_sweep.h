/* Sweeps as loops on the host. */
#pragma once

#include "runtime/device/sweep_step.h"

/* A digest starts at the end, which a thread that is still writing reaches last. */
static inline __attribute__((always_inline)) gb_tally gb_cpu_loop(const gb_sweep *job,
                                                                  gb_sweep_op op, bool flat) {
  const gb_sweep sweep = *job; /* no store can change a copy */
  gb_tally total = gb_tally_empty();
  for (int64_t i = 0; i < sweep.count; i++)
    gb_sweep_step(&sweep, op, flat, op == GB_SWEEP_DIGEST ? sweep.count - 1 - i : i, &total);
  return total;
}

/* For a sweep that gb_sweep_has_flat_loop. False if its operation has no loop of its own. */
bool gb_cpu_flat_sweep(const gb_sweep *sweep, gb_tally *total);
