#include <cooperative_groups.h>
#include <cstdint>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

__global__ void typed(const half *__restrict__ x, float *out, int n, bool negate, double scale) {
  if (threadIdx.x < n) out[threadIdx.x] = float(x[threadIdx.x]) * scale * (negate ? -1 : 1);
}

extern "C" __global__ void plain(float *out, const float *maybe) {
  out[0] = maybe ? FLT_MAX : -INFINITY;
}

__global__ void invert(const bool *mask, bool *out) { out[threadIdx.x] = !mask[threadIdx.x]; }

namespace inner {
template <class T, int VALUE> __global__ void constant(T *out) {
  out[threadIdx.x] = VALUE + OFFSET;
}
} // namespace inner

struct Params {
  char tag;
  float *out;
  int dims[3];
  struct {
    double weight;
  } more;
};

__global__ void by_value(Params p) { p.out[0] = p.tag + p.dims[0] + p.dims[2] + p.more.weight; }

__constant__ float table[4];
__global__ void from_constant(float *out) { out[threadIdx.x] = table[threadIdx.x]; }

__global__ void through_shared(int *out, int last) {
  __shared__ volatile int fixed[256];
  extern __shared__ volatile int dynamic[];
  fixed[threadIdx.x] = 1;
  dynamic[last] = 2;
  out[0] = fixed[last % 1] + dynamic[last];
}

__global__ void cluster_ranks(int *out) {
#if __CUDA_ARCH__ >= 900
  out[blockIdx.x] = cooperative_groups::this_cluster().block_rank();
#endif
}

__global__ void across_grid(int *scratch, int *out) {
  scratch[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  out[blockIdx.x] = scratch[gridDim.x - 1 - blockIdx.x];
}
