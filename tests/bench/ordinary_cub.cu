#include <cub/cub.cuh>

struct Positive {
  __device__ bool operator()(float value) const { return value > 0; }
};

extern "C" cudaError_t run_cub(int which, char *scratch, size_t bytes, const float *x, float *out,
                               int *count, int n, cudaStream_t stream) {
  switch (which) {
  case 1: return cub::DeviceSelect::If(scratch, bytes, x, out, count, n, Positive(), stream);
  case 2: return cub::DeviceReduce::Sum(scratch, bytes, x, out, n, stream);
  case 3: return cub::DeviceScan::InclusiveSum(scratch, bytes, x, out, n, stream);
  default: return cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, n, 0, 32, stream);
  }
}
