// C = A B for square f32 matrices. A block makes BM x BN of C, and each thread TM x 4 of that.
constexpr int TN = 4, THREADS = BM / TM * (BN / TN);

extern "C" __global__ void __launch_bounds__(THREADS)
    tiles(int n, const float *a, const float *b, float *c) {
  __shared__ float left[BK][BM + 1], right[BK][BN];
  const int top = blockIdx.y * BM, side = blockIdx.x * BN;
  const int row = threadIdx.x / (BN / TN) * TM, column = threadIdx.x % (BN / TN) * TN;
  float sums[TM][TN] = {};
  for (int start = 0; start < n; start += BK) {
    for (int i = threadIdx.x; i < BM * BK; i += THREADS)
      left[i % BK][i / BK] = a[(top + i / BK) * n + start + i % BK];
    for (int i = threadIdx.x; i < BK * BN; i += THREADS)
      right[i / BN][i % BN] = b[(start + i / BN) * n + side + i % BN];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; k++)
      for (int i = 0; i < TM; i++)
        for (int j = 0; j < TN; j++) sums[i][j] += left[k][row + i] * right[k][column + j];
    __syncthreads();
  }
  for (int i = 0; i < TM; i++)
    for (int j = 0; j < TN; j++) c[(top + row + i) * n + side + column + j] = sums[i][j];
}
