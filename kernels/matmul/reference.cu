// The textbook tiled product, in f64. A block takes 32 x 32 of C and a thread four of those: just
// enough reuse to prove an 8192^3 product in a fraction of a second. It shares no tiling with the
// kernels that it judges.
#define GB_WITH_RARE 0
#include "kernels/matmul/problem.h"

extern "C" __global__ void __launch_bounds__(256)
    gb_matmul_reference(const __grid_constant__ gb_product p) {
  __shared__ double a[32][33], b[32][33];
  const int64_t across = (p.n + 31) / 32, down = (p.m + 31) / 32;
  const int64_t left = blockIdx.x % across * 32, top = blockIdx.x / across % down * 32,
                batch = blockIdx.x / across / down;
  const int x = threadIdx.x;
  double sums[4] = {};
  for (int64_t k = 0; k < p.k; k += 32) {
    for (int y = threadIdx.y; y < 32; y += 8) {
      a[y][x] = top + y < p.m && k + x < p.k ? gb_operand_value(&p.a, batch, top + y, k + x) : 0;
      b[y][x] = left + y < p.n && k + x < p.k ? gb_operand_value(&p.b, batch, left + y, k + x) : 0;
    }
    __syncthreads();
#pragma unroll 8
    for (int i = 0; i < 32; i++)
      for (int j = 0; j < 4; j++) sums[j] += a[threadIdx.y + 8 * j][i] * b[x][i];
    __syncthreads();
  }
  for (int j = 0; j < 4; j++) {
    const int64_t row = top + threadIdx.y + 8 * j;
    if (row < p.m && left + x < p.n)
      gb_operand_store(&p.c, batch, row, left + x, sums[j] * p.scale);
  }
}
