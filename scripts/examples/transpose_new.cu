// Turns each tile in shared memory, so that reads and writes both run along rows.
__global__ void transpose(const float *x, float *out, int n) {
  __shared__ float tile[32][33];
  const int left = 32 * blockIdx.x, top = 32 * blockIdx.y;
  for (int y = threadIdx.y; y < 32; y += 8)
    tile[y][threadIdx.x] = x[(top + y) * n + left + threadIdx.x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8)
    out[(left + y) * n + top + threadIdx.x] = tile[threadIdx.x][y];
}
