// The runtime's own kernels.
#include "runtime/device/sweep.h"

// A grid-stride loop over the elements. Each block leaves one tally, and the host merges them in
// order, so a sum does not depend on scheduling.
extern "C" __global__ void __launch_bounds__(GB_SWEEP_THREADS)
    gb_sweep_kernel(const __grid_constant__ gb_sweep sweep, gb_tally *per_block) {
  gb_tally mine = gb_tally_empty();
  const int64_t step = int64_t(gridDim.x) * GB_SWEEP_THREADS;
  for (int64_t i = int64_t(blockIdx.x) * GB_SWEEP_THREADS + threadIdx.x; i < sweep.count; i += step)
    gb_sweep_step(&sweep, i, &mine);
  if (gb_sweep_writes(&sweep)) return;

  __shared__ gb_tally tallies[GB_SWEEP_THREADS];
  tallies[threadIdx.x] = mine;
  for (int half = GB_SWEEP_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) gb_tally_merge(&tallies[threadIdx.x], &tallies[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) per_block[blockIdx.x] = tallies[0];
}

// Reads a buffer and keeps nothing. That evicts L2 without leaving dirty lines, which the next
// kernel would have to write back. The store never happens; it keeps the loads alive.
extern "C" __global__ void gb_read_kernel(ulonglong2 *data, int64_t count) {
  unsigned long long any = 1;
  const int64_t step = int64_t(gridDim.x) * blockDim.x;
#pragma unroll 4
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += step) {
    const ulonglong2 pair = __ldcg(data + i);
    any += pair.x ^ pair.y;
  }
  if (any == 0) data->x = 0;
}
