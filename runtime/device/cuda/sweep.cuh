// Sweeps as grid-stride loops. Each block leaves one tally, and the host merges them in order, so a
// sum does not depend on scheduling.
#pragma once

#include "runtime/device/sweep_step.h"

#define SWEEP_KERNEL(name, threads)                     \
  extern "C" __global__ void __launch_bounds__(threads) \
      name(const __grid_constant__ gb_sweep sweep, gb_tally *per_block)

static __device__ int64_t first() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }
static __device__ int64_t step() { return int64_t(gridDim.x) * blockDim.x; }

// It goes to the host's memory, where each store is a trip over the bus. So a warp makes only one.
static __device__ void send(const gb_tally &shared, gb_tally *per_block) {
  __syncwarp();
  if (threadIdx.x < sizeof shared / 8)
    ((uint64_t *)(per_block + blockIdx.x))[threadIdx.x] =
        ((volatile uint64_t *)&shared)[threadIdx.x];
}

static __device__ void leave_tally(const gb_tally &mine, gb_tally *per_block) {
  __shared__ gb_tally tallies[GB_SWEEP_THREADS];
  tallies[threadIdx.x] = mine;
  for (int half = GB_SWEEP_THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) gb_tally_merge(&tallies[threadIdx.x], &tallies[threadIdx.x + half]);
  }
  send(tallies[0], per_block);
}
