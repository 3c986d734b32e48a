// RMSNorm of bf16 rows. A block takes a row and keeps it in registers between the two passes, so
// memory is read once. BLOCK and WIDTH (elements in one access) come from the script's axes.
#include <cuda_bf16.h>

struct alignas(2 * WIDTH) Pack {
  __nv_bfloat16 at[WIDTH];
};

__global__ void __launch_bounds__(BLOCK)
    rmsnorm(const __nv_bfloat16 *x, const __nv_bfloat16 *weight, __nv_bfloat16 *out, float eps) {
  constexpr int PACKS = COLUMNS / WIDTH / BLOCK;
  const size_t first = size_t(blockIdx.x) * (COLUMNS / WIDTH) + threadIdx.x;
  Pack held[PACKS];
  float squares = 0;
#pragma unroll
  for (int i = 0; i < PACKS; i++) {
    held[i] = reinterpret_cast<const Pack *>(x)[first + i * BLOCK];
    for (float value : held[i].at) squares += value * value;
  }

  __shared__ float warps[BLOCK / 32];
  for (int lanes = 16; lanes; lanes /= 2) squares += __shfl_down_sync(~0U, squares, lanes);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (float sum : warps) squares += sum;
  const float scale = rsqrtf(squares / COLUMNS + eps);

#pragma unroll
  for (int i = 0; i < PACKS; i++) {
    const Pack weights = reinterpret_cast<const Pack *>(weight)[threadIdx.x + i * BLOCK];
    for (int j = 0; j < WIDTH; j++)
      held[i].at[j] = float(held[i].at[j]) * scale * float(weights.at[j]);
    reinterpret_cast<Pack *>(out)[first + i * BLOCK] = held[i];
  }
}
