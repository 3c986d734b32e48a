// A pass of a radix sort in three kernels: each warp counts the digits of its segment, the counts
// become places, and each warp moves its elements there in order.
#include "runtime/device/sort.h"

template <bool MOVE> static __device__ void walk(const gb_sort_pass &pass) {
  __shared__ unsigned long long all[GB_SORT_WARPS][GB_SORT_DIGITS], starts[GB_SORT_DIGITS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int64_t segment = int64_t(blockIdx.x) * GB_SORT_WARPS + warp;
  auto *const next = all[warp];
  if (MOVE) {
    const uint64_t *totals = pass.places + GB_SORT_DIGITS * pass.segments;
    uint64_t below = 0;
    for (int digit = 0; digit < int(threadIdx.x); digit++) below += totals[digit];
    starts[threadIdx.x] = below;
    __syncthreads();
  }
  for (int digit = lane; digit < GB_SORT_DIGITS; digit += 32)
    next[digit] = MOVE ? starts[digit] + pass.places[digit * pass.segments + segment] : 0;
  __syncwarp();
  for (int64_t at = segment * pass.length; at < (segment + 1) * pass.length; at += 32) {
    const bool inside = at + lane < pass.count;
    const uint64_t bits = inside ? gb_load_bits(pass.dtype, pass.from, at + lane) : 0;
    const int digit = inside ? gb_sort_digit(&pass, bits) : -1;
    const unsigned alike = __match_any_sync(~0u, digit), rank = __popc(alike & ((1u << lane) - 1));
    if (MOVE && inside) gb_store_bits(pass.dtype, pass.to, next[digit] + rank, bits);
    __syncwarp();
    if (inside && !rank) next[digit] += __popc(alike);
    __syncwarp();
  }
  for (int digit = lane; !MOVE && digit < GB_SORT_DIGITS; digit += 32)
    pass.places[digit * pass.segments + segment] = next[digit];
}

static_assert(32 * GB_SORT_WARPS == GB_SORT_DIGITS, "a block has a thread for each digit");

extern "C" __global__ void gb_sort_count(const __grid_constant__ gb_sort_pass pass) {
  walk<false>(pass);
}

// One warp for each digit replaces each segment's count by the sum of those before it.
extern "C" __global__ void gb_sort_scan(const __grid_constant__ gb_sort_pass pass) {
  uint64_t *const counts = pass.places + blockIdx.x * pass.segments;
  unsigned long long total = 0;
  for (int64_t at = threadIdx.x; at - threadIdx.x < pass.segments; at += 32) {
    const unsigned long long own = at < pass.segments ? counts[at] : 0;
    unsigned long long sum = own;
    for (unsigned reach = 1; reach < 32; reach *= 2) {
      const unsigned long long earlier = __shfl_up_sync(~0u, sum, reach);
      if (threadIdx.x >= reach) sum += earlier;
    }
    if (at < pass.segments) counts[at] = total + sum - own;
    total += __shfl_sync(~0u, sum, 31);
  }
  if (!threadIdx.x) pass.places[GB_SORT_DIGITS * pass.segments + blockIdx.x] = total;
}

extern "C" __global__ void gb_sort_move(const __grid_constant__ gb_sort_pass pass) {
  walk<true>(pass);
}
