// out = 2 x, each with a planted fault.
#define KERNEL(name) __global__ void name(const float *x, float *out, int n)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(sound) {
  if (I < n) out[I] = 2 * x[I];
}

KERNEL(last_unwritten) {
  if (I < n - 1) out[I] = 2 * x[I];
}

KERNEL(writes_past_end) {
  if (I <= n) out[I] = 2 * x[I % n];
}

KERNEL(reads_past_end) {
  if (I < n) out[I] = x[I + 1] == 1e30f ? 0 : 2 * x[I];
}

KERNEL(changes_input) {
  if (I < n) out[I] = 2 * x[I];
  if (I == 5) const_cast<float *>(x)[I] = 0;
}

KERNEL(makes_nan) {
  if (I < n) out[I] = 2 * x[I] + (I == 77 ? sqrtf(-1.f - n) : 0);
}

__device__ int writes;
KERNEL(tires) {
  if (I < n) out[I] = I == 0 && writes++ >= 10 ? 9 : 2 * x[I];
}

KERNEL(needs_zeros) {
  if (I < n) out[I] += 2 * x[I];
}

KERNEL(idle) {}
