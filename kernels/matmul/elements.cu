// The kernels that take C an element at a time: the whole of a product that is too small to be
// worth a tile, by a thread or a block for each, and the total of one whose k was split into parts.
#include "kernels/matmul/elements.h"
#include "kernels/matmul/totals.cuh"
#include "runtime/device/cuda/warp.cuh"

struct Place {
  uint32_t index, batch, row, column;

  __device__ Place(const gb_elements &e, uint32_t index) : index(index) {
    const uint32_t line = gb_quotient(index, e.by_n);
    batch = gb_quotient(line, e.by_m);
    row = line - batch * e.c.m;
    column = index - line * e.c.n;
  }

  __device__ int64_t in(const gb_output &c) const {
    return batch * c.batch_stride + row * c.leading + column;
  }

  template <gb_dtype NARROW> __device__ void store(const gb_output &c, float sum) const {
    store_sums<NARROW>(c, in(c), Sums<1>{sum});
  }
};

// The sum of every `step`-th product from the `first`.
template <class Element, int AT_ONCE>
INLINE float dot(const Place &at, const gb_dot_operand &a, const gb_dot_operand &b, int k,
                 int first, int step) {
  const Element *x = reinterpret_cast<const Element *>(a.data) + at.batch * a.batch_stride +
                     at.row * a.row_stride + first * a.k_stride;
  const Element *y = reinterpret_cast<const Element *>(b.data) + at.batch * b.batch_stride +
                     at.column * b.row_stride + first * b.k_stride;
  float sum = 0;
#pragma unroll 1
  for (k -= first; k > 0; k -= AT_ONCE * step) {
    Element xs[AT_ONCE], ys[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++, x += step * a.k_stride, y += step * b.k_stride)
      xs[i] = i * step < k ? __ldg(x) : Element{}, ys[i] = i * step < k ? __ldg(y) : Element{};
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) sum += float(xs[i]) * float(ys[i]);
  }
  return sum;
}

// Only the first warp's answer is right.
INLINE float total_of_block(float sum) {
  __shared__ float sums[32];
  sum = total_of_warp(sum);
  if (blockDim.x == 32) return sum;
  sums[threadIdx.x / 32] = sum;
  __syncthreads();
  return total_of_warp(threadIdx.x < blockDim.x / 32 ? sums[threadIdx.x] : 0);
}

#define DOTS(name, DTYPE, Element)                                                               \
  extern "C" __global__ void __launch_bounds__(GB_ELEMENTS_THREADS)                              \
      gb_direct_##name##_1x1(gb_elements e, gb_dot_operand a, gb_dot_operand b, int k) {         \
    const Place at(e, blockIdx.x *GB_ELEMENTS_THREADS + threadIdx.x);                            \
    if (at.index < e.count) at.store<DTYPE>(e.c, dot<Element, 4>(at, a, b, k, 0, 1));            \
  }                                                                                              \
  extern "C" __global__ void __launch_bounds__(1024)                                             \
      gb_direct_##name##_1x1_threads(gb_elements e, gb_dot_operand a, gb_dot_operand b, int k) { \
    const Place at(e, blockIdx.x);                                                               \
    const float total =                                                                          \
        total_of_block(dot<Element, GB_DOT_AT_ONCE>(at, a, b, k, threadIdx.x, blockDim.x));      \
    if (threadIdx.x == 0) at.store<DTYPE>(e.c, total);                                           \
  }
DOTS(f32, GB_F32, float)
DOTS(f16, GB_F16, __half)
DOTS(bf16, GB_BF16, __nv_bfloat16)

// `sums` has `parts` compact matrices for each of C's. They are added in a fixed order.
template <int WIDTH, int AT_ONCE>
INLINE void store_total(const gb_elements &e, const float *sums, int parts) {
  const Place at(e, (blockIdx.x * GB_ELEMENTS_THREADS + threadIdx.x) * WIDTH);
  const uint32_t size = e.c.m * e.c.n;
  const float *from = sums + int64_t(at.batch) * (parts - 1) * size + at.index;
  Sums<WIDTH> total = {};
  wait_for_previous_kernel();
  if (at.index >= e.count) return;
#pragma unroll 1
  for (; parts > 0; parts -= AT_ONCE) {
    Sums<WIDTH> some[AT_ONCE] = {};
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++, from += size)
      if (i < parts) some[i] = *reinterpret_cast<const Sums<WIDTH> *>(from);
#pragma unroll
    for (const Sums<WIDTH> &part : some) add_to(total, part);
  }
  if (e.c.dtype == GB_F16)
    store_sums<GB_F16>(e.c, at.in(e.c), total);
  else
    store_sums<GB_BF16>(e.c, at.in(e.c), total);
}

#define TOTAL(name, ...)                                            \
  extern "C" __global__ void __launch_bounds__(GB_ELEMENTS_THREADS) \
      name(gb_elements e, const float *sums, int parts) {           \
    store_total<__VA_ARGS__>(e, sums, parts);                       \
  }
TOTAL(gb_total_of_parts, 1, 12)
TOTAL(gb_total_of_parts_x4, 4, 8)
