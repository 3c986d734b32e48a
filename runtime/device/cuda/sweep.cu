// The sweeps that take any views.
#include "runtime/device/cuda/sweep.cuh"
#include "runtime/device/error_map.h"

// One thread takes both halves of a byte, since storing either rewrites the other.
SWEEP_KERNEL(gb_sweep_any, GB_SWEEP_THREADS) {
  gb_tally mine = gb_tally_empty();
  const int run = sweep.a.dtype == GB_E2M1 ? 2 : 1;
  for (int64_t from = run * first(); from < sweep.count; from += run * step())
#pragma unroll 1
    for (int i = 0; i < run; i++) gb_sweep_step(&sweep, sweep.op, false, from + i, &mine);
  if (!gb_sweep_writes(sweep.op)) leave_tally(mine, per_block);
}

SWEEP_KERNEL(gb_sweep_lines, GB_SWEEP_THREADS) {
  gb_tally mine = gb_tally_empty();
  for (int64_t i = first(); i < sweep.count; i += step()) gb_sweep_line(&sweep, i, &mine);
  leave_tally(mine, per_block);
}

SWEEP_KERNEL(gb_sweep_errors, GB_SWEEP_THREADS) {
  gb_tally mine = gb_tally_empty();
  for (int64_t i = first(); i < sweep.count; i += step()) gb_sweep_locate(&sweep, i, &mine);
  leave_tally(mine, per_block);
}
