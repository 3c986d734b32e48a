// Adds the elements to *total: a grid-wide stride, a shuffle within each warp, one atomic a warp.
template <class T> __global__ void reduce(const T *x, long long n, T *total) {
  T sum = 0;
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += x[i];
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}
