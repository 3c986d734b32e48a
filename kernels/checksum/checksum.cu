// The checksum is linear in the bytes, so each aligned word of memory can add its share alone, even
// where it straddles two words of a tensor at an odd address. The body is therefore read in aligned
// 16-byte vectors at every offset, four in flight for each thread. It starts where a warp's reads
// take whole lines, which is worth 3 %, and the bytes before and after it are read one by one.
// Nothing outside the tensor is touched.
#include "kernels/checksum/checksum.h"
#include "runtime/device/cuda/warp.cuh"

// Thread 0 gets the total.
static __device__ uint32_t block_sum(uint32_t value) {
  __shared__ uint32_t warps[GB_CHECKSUM_THREADS / 32];
  value = total_of_warp(value);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0)
    for (int warp = 1; warp < GB_CHECKSUM_THREADS / 32; warp++) value += warps[warp];
  return value;
}

// The bits that `shift` pushes out of the word belong to the next one, whose weight is one more.
static __device__ uint32_t share(uint32_t word, uint32_t weight, uint32_t shift) {
  return __funnelshift_l(word, word, shift) * weight + __funnelshift_l(word, 0, shift);
}

// The sum so far above the count of blocks that are done, so that one atomic adds a share and tells
// the last block that it is last. A second kernel would cost 2 % of 256 MiB. It is 0 between
// launches.
static __device__ unsigned long long tally;

extern "C" __global__ void __launch_bounds__(GB_CHECKSUM_THREADS)
    gb_checksum(const uint8_t *data, int64_t size, uint32_t *result) {
  const int64_t summed = size / 4 * 4,
                head = min(summed, int64_t(-uintptr_t(data) % GB_CHECKSUM_THREADS));
  const int64_t vectors = (summed - head) / 16, tail = head + 16 * vectors;
  const uint4 *body = reinterpret_cast<const uint4 *>(data + head);
  const uint32_t shift = 8 * (head % 4);
  const int64_t step = int64_t(gridDim.x) * GB_CHECKSUM_THREADS;
  uint32_t sum = 0;
  for (int64_t i = blockIdx.x * GB_CHECKSUM_THREADS + threadIdx.x; i < vectors; i += 4 * step) {
    uint4 v[4];
#pragma unroll
    for (int j = 0; j < 4; j++)
      v[j] = i + j * step < vectors ? __ldcs(body + i + j * step) : uint4{};
#pragma unroll
    for (int j = 0; j < 4; j++) {
      const uint32_t weight = uint32_t(head / 4 + 4 * (i + j * step) + 1);
      sum += share(v[j].x, weight, shift) + share(v[j].y, weight + 1, shift) +
             share(v[j].z, weight + 2, shift) + share(v[j].w, weight + 3, shift);
    }
  }
  if (blockIdx.x == 0) {
    if (threadIdx.x < head) sum += gb_checksum_byte(data, threadIdx.x);
    if (tail + threadIdx.x < summed) sum += gb_checksum_byte(data, tail + threadIdx.x);
    if (threadIdx.x == 0) result[1] = gb_checksum_last_bytes(data, size);
  }
  sum = block_sum(sum);
  if (threadIdx.x) return;
  const uint64_t before = gridDim.x > 1 ? atomicAdd(&tally, uint64_t(sum) << 32 | 1) : 0;
  if (uint32_t(before) + 1 < gridDim.x) return;
  result[0] = uint32_t(before >> 32) + sum;
  if (gridDim.x > 1) tally = 0;
}
