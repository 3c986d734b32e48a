// The general register-tiled product: any dtype, strides and format.
//
// A thread keeps 4 x 4 sums, so each pair of vector reads from shared memory feeds 16
// multiply-adds. With a tile of 64 x 64 that occupies all 256 threads. A small product is bound by
// latency instead, so it takes tiles of 16 x 16, which makes more blocks; the threads then form 16
// teams that deal out k among them, and a long stretch of k is fetched in one round trip to memory.
//
// For split_k, blockIdx.y picks a stretch of k, and its sums go to a matrix of their own.
#define GB_WITH_RARE 0
#include "kernels/matmul/tile.cuh"

#include <cuda_fp8.h>

constexpr int THREADS = 256;

// Which of the two it is, the operand says.
enum class Fp8 : uint8_t {};
template <class In> constexpr bool IS_FP8 = false;
template <> constexpr bool IS_FP8<Fp8> = true;

template <class Sum> struct alignas(4 * sizeof(Sum)) Four { Sum at[4]; };

// One thread's share of an operand's tile: every 16th row and column, from a corner that is chosen
// so that neighbouring threads read neighbouring elements. 16 is a whole number of packs, so the
// steps are the same throughout.
template <class In, class Sum, int TILE, int DEPTH> struct Fetcher {
  const In *next;
  int64_t row_step, k_step, rows_left;
  int row, k, zero_point;
  bool is_e4m3;
  In held[TILE / 16][DEPTH / 16];

  __device__ Fetcher(const gb_operand &from, int64_t batch, int64_t first_row, int64_t rows,
                     int64_t first_k) {
    const bool along_k = gb_along(from.column, 1) <= gb_along(from.row, 1);
    row = along_k ? threadIdx.x / 16 : threadIdx.x % 16;
    k = along_k ? threadIdx.x % 16 : threadIdx.x / 16;
    next = reinterpret_cast<const In *>(from.data) +
           gb_operand_at(&from, batch, first_row + row, first_k + k);
    row_step = gb_along(from.row, 16);
    k_step = gb_along(from.column, 16);
    rows_left = rows - first_row - row;
    zero_point = from.zero_point;
    is_e4m3 = from.dtype == GB_E4M3;
  }

  __device__ void fetch(int64_t k_left) {
    const int depth = int(min(k_left, int64_t(DEPTH))) - k;
#pragma unroll
    for (int j = 0; j < DEPTH / 16; j++, next += k_step)
#pragma unroll
      for (int i = 0; i < TILE / 16; i++)
        held[i][j] = 16 * i < rows_left && 16 * j < depth ? next[i * row_step]
                                                          : In(sizeof(In) == 1 ? zero_point : 0);
  }

  __device__ Sum widened(In element) const {
    if constexpr (IS_FP8<In>)
      return __half(__nv_cvt_fp8_to_halfraw(uint8_t(element), is_e4m3 ? __NV_E4M3 : __NV_E5M2));
    else if constexpr (sizeof(In) == 1)
      return Sum(element) - zero_point;
    else
      return Sum(element);
  }

  __device__ void publish(Sum (*tile)[TILE + 4]) const {
#pragma unroll
    for (int j = 0; j < DEPTH / 16; j++)
#pragma unroll
      for (int i = 0; i < TILE / 16; i++) tile[k + 16 * j][row + 16 * i] = widened(held[i][j]);
  }
};

template <class In, class Sum, int TILE>
__device__ void multiply(const gb_product &p, int64_t stretch) {
  constexpr int SIDE = TILE / 4, TEAMS = THREADS / (SIDE * SIDE), DEPTH = TEAMS > 1 ? 128 : 16;
  using Quad = Sum[4];
  __shared__ alignas(32) Sum tiles[2][DEPTH][TILE + 4];
  const Tile tile = tile_at(p.tiles, blockIdx.x, TILE, TILE);
  const int64_t first_k = blockIdx.y * stretch, batch_out = blockIdx.y * p.batch + tile.batch;
  const int x = threadIdx.x % SIDE * 4, y = threadIdx.x / SIDE % SIDE * 4,
            team = threadIdx.x / (SIDE * SIDE);
  Fetcher<In, Sum, TILE, DEPTH> a(p.a, tile.batch, tile.row, p.m, first_k),
      b(p.b, tile.batch, tile.column, p.n, first_k);
  Quad sums[4] = {};

  int64_t k_left = min(stretch, p.k - first_k);
  a.fetch(k_left);
  b.fetch(k_left);
  for (; k_left > 0; k_left -= DEPTH) {
    a.publish(tiles[0]);
    b.publish(tiles[1]);
    __syncthreads();
    if (k_left > DEPTH) {
      a.fetch(k_left - DEPTH);
      b.fetch(k_left - DEPTH);
    }
#pragma unroll
    for (int step = 0; step < DEPTH; step += TEAMS) {
      if (TEAMS > 1 && step >= k_left) break;
      const auto from_a = reinterpret_cast<const Four<Sum> &>(tiles[0][step + team][y]);
      const auto from_b = reinterpret_cast<const Four<Sum> &>(tiles[1][step + team][x]);
#pragma unroll
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += from_a.at[i / 4] * from_b.at[i % 4];
    }
    __syncthreads();
  }

  if constexpr (IS_FP8<In>) {
#pragma unroll
    for (int i = 0; i < 16; i++) sums[i / 4][i % 4] *= p.scale;
  }

  if constexpr (TEAMS == 1) {
#pragma unroll
    for (int i = 0; i < 16; i += 2)
      store_pair(p, batch_out, tile.row + y + i / 4, tile.column + x + i % 4, sums[i / 4][i % 4],
                 sums[i / 4][i % 4 + 1]);
  } else {
    auto partial = reinterpret_cast<Sum(*)[TILE * TILE]>(tiles);
#pragma unroll
    for (int i = 0; i < 16; i++) partial[team][(y + i / 4) * TILE + x + i % 4] = sums[i / 4][i % 4];
    __syncthreads();
    Sum total = partial[0][threadIdx.x];
#pragma unroll
    for (int other = 1; other < TEAMS; other++) total += partial[other][threadIdx.x];
    const int64_t row = tile.row + threadIdx.x / TILE, column = tile.column + threadIdx.x % TILE;
    if (row < p.m && column < p.n)
      store_sum(p.c, gb_operand_at(&p.c, batch_out, row, column), total);
  }
}

#define KERNEL(name, ...)                                           \
  extern "C" __global__ void __launch_bounds__(THREADS)             \
      name(const __grid_constant__ gb_product p, int64_t stretch) { \
    multiply<__VA_ARGS__>(p, stretch);                              \
  }
#define SIMT(name, In, Sum)                        \
  DEFINE(KERNEL, gb_simt_##name##_16, In, Sum, 16) \
  DEFINE(KERNEL, gb_simt_##name##_64, In, Sum, 64)
SIMT(f64, double, double)
SIMT(f32, float, float)
SIMT(f16, __half, float)
SIMT(f16_sums, __half, __half)
SIMT(bf16, __nv_bfloat16, float)
SIMT(fp8, Fp8, float)
SIMT(i16, int16_t, uint32_t)
SIMT(i8, int8_t, uint32_t)
SIMT(u8, uint8_t, uint32_t)

// Adds up split_k's partial products, in a fixed order, one element of C a thread.
extern "C" __global__ void gb_split_k_total(const __grid_constant__ gb_product p,
                                            const __grid_constant__ gb_operand partial,
                                            int64_t splits) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  const int64_t column = i % p.n, row = i / p.n % p.m, batch = i / p.n / p.m;
  if (batch >= p.batch) return;
  double total = 0;
  for (int64_t split = 0; split < splits; split++)
    total += gb_operand_value(&partial, split * p.batch + batch, row, column);
  gb_operand_store(&p.c, batch, row, column, total);
}
