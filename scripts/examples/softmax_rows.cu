// The softmax of each row, a block of 256 threads to a row. The row is read again from the cache.
#include <cub/block/block_reduce.cuh>

__global__ void softmax_rows(const float *x, float *out, int columns) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage scratch;
  __shared__ float row_largest, row_sum;
  const size_t row = size_t(blockIdx.x) * columns;

  float largest = x[row], sum = 0;
  for (int i = threadIdx.x; i < columns; i += 256) largest = fmaxf(largest, x[row + i]);
  largest = Reduce(scratch).Reduce(largest, [](float a, float b) { return fmaxf(a, b); });
  if (!threadIdx.x) row_largest = largest;
  __syncthreads();
  for (int i = threadIdx.x; i < columns; i += 256) sum += expf(x[row + i] - row_largest);
  sum = Reduce(scratch).Sum(sum);
  if (!threadIdx.x) row_sum = sum;
  __syncthreads();
  for (int i = threadIdx.x; i < columns; i += 256)
    out[row + i] = expf(x[row + i] - row_largest) / row_sum;
}
