// Reads along rows, and so writes down columns, four bytes to a sector.
__global__ void transpose(const float *x, float *out, int n) {
  const int column = 32 * blockIdx.x + threadIdx.x;
  for (int y = threadIdx.y; y < 32; y += 8) {
    const int row = 32 * blockIdx.y + y;
    out[column * n + row] = x[row * n + column];
  }
}
