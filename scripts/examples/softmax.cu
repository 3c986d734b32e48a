// The softmax of rows of 32, a warp to a row.
__global__ void softmax(const float *x, float *out) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  float largest = x[i];
  for (int lanes = 16; lanes; lanes /= 2)
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, lanes));
  const float power = expf(x[i] - largest);
  float sum = power;
  for (int lanes = 16; lanes; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
  out[i] = power / sum;
}
