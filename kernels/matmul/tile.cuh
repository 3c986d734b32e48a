// What the matmul kernels share: which tile a block takes, how a sum is stored, and the layout of
// shared memory that the tensor cores read.
#pragma once

#include "kernels/matmul/problem.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Tile {
  int64_t batch, row, column; // of its first element
};

static __device__ __forceinline__ Tile tile_at(const gb_tile_order &tiles, unsigned index,
                                               unsigned rows, unsigned columns) {
  const gb_tile_place place = gb_tile_place_of(&tiles, index);
  return {place.batch, int64_t(place.row) * rows, int64_t(place.column) * columns};
}

static __device__ __forceinline__ void store_sum(const gb_operand &c, int64_t at, float sum) {
  if (c.dtype == GB_F32)
    reinterpret_cast<float *>(c.data)[at] = sum;
  else
    reinterpret_cast<uint16_t *>(c.data)[at] = c.dtype == GB_F16
                                                   ? __half_as_ushort(__float2half(sum))
                                                   : __bfloat16_as_ushort(__float2bfloat16(sum));
}

static __device__ __forceinline__ void store_sum(const gb_operand &c, int64_t at, __half sum) {
  store_sum(c, at, float(sum));
}
static __device__ __forceinline__ void store_sum(const gb_operand &c, int64_t at, double sum) {
  reinterpret_cast<double *>(c.data)[at] = sum;
}
static __device__ __forceinline__ void store_sum(const gb_operand &c, int64_t at, uint32_t sum) {
  gb_store_bits(c.dtype, c.data, at, sum);
}

static __device__ __forceinline__ uint32_t pack_pair(gb_dtype dtype, float low, float high) {
  const __half2 f16 = __floats2half2_rn(low, high);
  const __nv_bfloat162 bf16 = __floats2bfloat162_rn(low, high);
  return dtype == GB_F16 ? reinterpret_cast<const uint32_t &>(f16)
                         : reinterpret_cast<const uint32_t &>(bf16);
}

// For the edges of C, and wherever else no wider store is safe. It is kept out of line because the
// tensor-core kernels would repeat it for each of their hundred accumulators.
template <class Sum>
static __device__ __noinline__ void store_pair(const gb_product &p, int64_t batch, int64_t row,
                                               int64_t column, Sum first, Sum second) {
  if (row >= p.m) return;
  if (column < p.n) store_sum(p.c, gb_operand_at(&p.c, batch, row, column), first);
  if (column + 1 < p.n) store_sum(p.c, gb_operand_at(&p.c, batch, row, column + 1), second);
}

// A panel is 64 lines of 128 bytes of an operand. Within each line the 16-byte chunks are permuted
// by the line's number, so that a chunk from each of eight lines, which is what the tensor cores
// fetch at once, falls in different banks. The copy engine knows this as the 128-byte swizzle.
constexpr int PANEL_LINES = 64, LINE_BYTES = 128, PANEL_BYTES = PANEL_LINES * LINE_BYTES;

static __device__ __forceinline__ uint32_t swizzled(uint32_t line, uint32_t chunk) {
  return line * LINE_BYTES + (chunk ^ line % 8) * 16;
}

static __device__ __forceinline__ uint32_t shared_address(const void *pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}

// Defines a kernel by the macro KERNEL. To compile one alone, gbrun defines GB_ONE_KERNEL, and
// makes GB_WANTS_ and its name a comma, which moves KERNEL into the second place.
#ifdef GB_ONE_KERNEL
#define SECOND_OF(first, second, ...) second
#define SECOND(...) SECOND_OF(__VA_ARGS__)
#define NOTHING(...)
#define DEFINE(KERNEL, name, ...) SECOND(GB_WANTS_##name KERNEL, NOTHING, )(name, __VA_ARGS__)
#else
#define DEFINE(KERNEL, ...) KERNEL(__VA_ARGS__)
#endif

// Defines it for the four transposes. The flags say that A's and B's lines run along k.
#define FOR_EACH_TRANSPOSE(KERNEL, name, ...)          \
  DEFINE(KERNEL, name##_nn, __VA_ARGS__, true, false)  \
  DEFINE(KERNEL, name##_nt, __VA_ARGS__, true, true)   \
  DEFINE(KERNEL, name##_tn, __VA_ARGS__, false, false) \
  DEFINE(KERNEL, name##_tt, __VA_ARGS__, false, true)
